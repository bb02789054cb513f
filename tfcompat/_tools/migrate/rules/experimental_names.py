"""Names that have left ``experimental``. Since old releases lack the new one, both are tried."""

from __future__ import annotations

import collections
import functools
from typing import Iterator, Sequence

import libcst as cst

from tfcompat._tools.migrate import edits, keras_names, removed, spelling
from tfcompat._tools.migrate.edits import Edit, Finding
from tfcompat._tools.migrate.script import Script, UnsafeError, imported_as_written
from tfcompat._tools.migrate.tree import Node, root_of

_REMEDY = "Keras 3 has this only as {}."


def find(script: Script) -> Iterator[Finding]:
    if script.is_for_keras3:
        return
    for statement in script.all(cst.ImportFrom):
        parts = [part for part in imported_as_written(statement) if _is_due(script, part[2])]
        if parts and not script.has_fallback(statement):
            plan = functools.partial(_around_import, script, statement)
            yield edits.rewrite(script, statement, _REMEDY.format(script.public(parts[0][2])), plan)

    by_module = collections.defaultdict(list)
    for node in script.references():
        written = script.written(node)
        if isinstance(node, cst.Attribute) and _is_due(script, written):
            sources = script.targets(root_of(node))
            is_settled = keras_names.arrival(written.rpartition(".")[0]) and any(
                map(script.has_fallback, sources)
            )
            if not (
                is_settled or script.is_ignored(node) or _is_due(script, script.written(node.value))
            ):
                by_module[written.rpartition(".")[0], keras_names.arrival(written)].append(node)
    for nodes in by_module.values():
        for node in nodes:
            plan = functools.partial(_by_new_import, script, node, nodes)
            yield edits.rewrite(script, node, _REMEDY.format(script.name(node)), plan)


def _is_due(script: Script, written: str) -> bool:
    """Whether it names a class or a function, not a module, that needs both spellings."""
    arrival, name = keras_names.arrival(written), script.public(written)
    if not arrival or script.may_use(arrival) or removed.remedy_for(name):
        return False
    return name.count(".") > 2


def _around_import(script: Script, statement: Node) -> Iterator[Edit]:
    line = script.parent(statement)
    if not isinstance(line, cst.SimpleStatementLine) or line.body[1:]:
        raise UnsafeError("the import shares its line")
    names = {written: bound for _, bound, written in imported_as_written(statement)}
    due = {written: bound for written, bound in names.items() if _is_due(script, written)}
    others = [_import([pair]) for pair in names.items() if pair[0] not in due]
    yield edits.with_lines(script, statement, [*others, *_both_imports(script, due)])


def _by_new_import(script: Script, node: Node, alike: Sequence[Node]) -> Iterator[Edit]:
    """One import serves all the names from one module."""
    names = {}
    for each in alike:
        bound = script.name(each).rpartition(".")[2]
        if set(map(script.public, script.meanings_at(each, bound))) != {script.name(each)}:
            spelling.require_free(script, each, bound)
            names[keras_names.importable(script.written(each))] = bound
    if names:
        lines = ["", *_both_imports(script, dict(sorted(names.items())))]
        yield edits.below_imports(script, script.span(alike[0])[0], lines)
    yield edits.replace(script, node, script.name(node).rpartition(".")[2])


def _both_imports(script: Script, names: dict[str, str]) -> list[str]:
    new = [(keras_names.importable(script.public(old)), bound) for old, bound in names.items()]
    indent = script.module.default_indent
    return [
        "try:",
        indent + _import(new),
        f"except ImportError:  # Before TensorFlow {keras_names.arrival(next(iter(names)))}.",
        indent + _import(list(names.items())),
    ]


def _import(names: Sequence[tuple[str, str]]) -> str:
    """One statement, for paths in one module, each with the variable that is to hold it."""
    leaves = [(path.rpartition(".")[2], bound) for path, bound in names]
    parts = [leaf if leaf == bound else f"{leaf} as {bound}" for leaf, bound in leaves]
    return f"from {names[0][0].rpartition('.')[0]} import {', '.join(parts)}"
