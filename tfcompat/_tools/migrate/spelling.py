"""Write a name with the imports that a script has, or with one more."""

from __future__ import annotations

from typing import Iterator

import libcst as cst

from tfcompat._tools.migrate import edits, keras_names
from tfcompat._tools.migrate.edits import Edit
from tfcompat._tools.migrate.script import Script, UnsafeError, imported_as_written
from tfcompat._tools.migrate.tree import Node


def respell(script: Script, node: Node, name: str) -> Iterator[Edit]:
    """Put ``name``, such as ``tf.keras.layers.Dense``, in the place of the node."""
    text, additions = spelled(script, node, name)
    yield from additions
    yield edits.replace(script, node, text)


def spelled(script: Script, node: Node, name: str) -> tuple[str, list[Edit]]:
    """The shortest way to write ``name`` at the node, and the import that this needs, if any."""
    ways = [
        bound + name[len(meaning) :]
        for bound, meaning in imports_at(script, node)
        if f"{name}.".startswith(f"{meaning}.")
    ]
    if ways:
        return min(ways, key=lambda way: way.count(".")), []
    if name.startswith("tf.keras."):
        module, _, bound = keras_names.importable(name).rpartition(".")
        text, line = bound, f"from {module} import {bound}"
    else:
        text, bound, line = name, "tf", "import tensorflow as tf"
    require_free(script, node, bound)
    return text, [edits.below_imports(script, script.span(node)[0], [line])]


def require_free(script: Script, node: Node, variable: str) -> None:
    """Refuse to bind a name that the script uses."""
    if script.meanings_at(node, variable):
        raise UnsafeError(f"the script has a {variable} of its own")


def imports_at(script: Script, node: Node) -> Iterator[tuple[str, str]]:
    """The variables that are certain to hold an imported thing there, each with its name."""
    for statement in script.all(cst.Import, cst.ImportFrom):
        if script.span(statement) < script.span(node) and script.holds(
            script.block(statement), node
        ):
            for _, bound, written in imported_as_written(statement):
                meanings = set(map(script.public, script.meanings_at(node, bound)))
                if meanings == {script.public(written)} and not keras_names.has_moved(written):
                    yield bound, meanings.pop()
