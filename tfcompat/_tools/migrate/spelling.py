"""Write a name with the imports that a script has, or with one more."""

from __future__ import annotations

import collections
from typing import Iterator

import libcst as cst

from tfcompat._tools.migrate import additions, edits, keras_names
from tfcompat._tools.migrate.edits import Edit
from tfcompat._tools.migrate.script import Script, UnsafeError
from tfcompat._tools.migrate.tree import Node, root_of


def respell(script: Script, node: Node, path: str) -> Iterator[Edit]:
    """Put what ``path`` names in the place of the node."""
    text, imports = spelled(script, node, path)
    yield from imports
    yield edits.replace(script, node, text)


def spelled(script: Script, node: Node, path: str) -> tuple[str, list[Edit]]:
    """The shortest way to write a path such as ``tensorflow.math.log``, and any import for it."""
    named = [root_of(node), *(alias for alias, _ in _imports_above(script, node))]
    known = [script.visible(node, each.name) for each in filter(None, map(script.variable, named))]
    ways = [
        each.name + path[len(script.meaning(each)) :]
        for each in known
        if keras_names.is_within(path, script.meaning(each))
    ]
    if ways:
        return min(ways, key=lambda way: way.count(".")), []
    package, dot, rest = path.partition(".")
    name, addition = _new_import(script, node, package)
    return name + dot + rest, [addition]


def _new_import(script: Script, node: Node, package: str) -> tuple[str, Edit]:
    """It goes where the script imports TensorFlow anyway, so that this happens no earlier."""
    first = next(
        (
            script.parent(alias)
            for alias, path in _imports_above(script, node)
            if keras_names.is_within(path, package)
            or (package == "tensorflow" and additions.is_tensorflow(path))
        ),
        None,
    )
    if first is None and package == "tensorflow" and isinstance(node, (cst.Import, cst.ImportFrom)):
        first = node
    if first is None and package != "tensorflow":
        raise UnsafeError(f"{package} is not imported here")
    is_local = first is not None and script.scope(first) is not script.module
    for name in ("tf", package) if package == "tensorflow" else (package,):
        meanings = script.remembered(("meanings", name), lambda n=name: _meanings(script, n))  # type: ignore[misc]
        if meanings <= (set() if is_local else {package}) or meanings == {package} == {name}:
            line = f"import {package}" + f" as {name}" * (name != package)
            if first is None:
                return name, additions.below_imports(script, script.span(node)[0], [line])
            return name, additions.above(script, first, [line])
    raise UnsafeError(f"the script has a {package} of its own")


def _meanings(script: Script, name: str) -> set[str]:
    variables = map(script.variable, script.all(cst.Name, cst.ImportAlias))
    return {script.meaning(each) for each in variables if each and each.name == name}


def _imports_above(script: Script, node: Node) -> list[tuple[Node, str]]:
    """The parts of the imports that have surely run before the node, from the outside in."""

    def by_block() -> dict[Node, list[tuple[Node, str]]]:
        found = collections.defaultdict(list)
        for alias, path in script.imports():
            found[script.block(alias)].append((alias, path))
        return found

    imports, start = script.remembered("imports by block", by_block), script.span(node)[0]
    blocks = reversed(list(script.ancestors(node)))
    return [pair for n in blocks for pair in imports.get(n, ()) if script.span(pair[0])[0] < start]
