"""``Input(4)`` and ``shape=(784)``. Keras 3 wants a tuple, which every release takes."""

from __future__ import annotations

from typing import Iterator

import libcst as cst

from tfcompat._tools.migrate import edits
from tfcompat._tools.migrate.edits import Finding
from tfcompat._tools.migrate.script import Script
from tfcompat._tools.migrate.tree import Node, value_of

_MESSAGE = "Keras 3 refuses a number as a shape."


def find(script: Script) -> Iterator[Finding]:
    shapes = [value_of(call, "shape", 0) for call in script.calls(r"tf\.keras\.(layers\.)?Input")]
    shapes += [
        value_of(c, "input_shape", 0) for c in script.calls(r"tf\.keras\.layers\.InputLayer")
    ]
    for shape in shapes:
        if shape and _is_integer(script, shape):
            opening, closing = ("", ",") if shape.lpar else ("(", ",)")
            changes = [edits.before(script, shape, opening), edits.after(script, shape, closing)]
            yield Finding(shape, _MESSAGE, changes)


def _is_integer(script: Script, node: Node, seen: tuple[Node, ...] = ()) -> bool:
    if isinstance(node, cst.BinaryOperation):
        return all(_is_integer(script, each, seen) for each in (node.left, node.right))
    if isinstance(node, cst.Subscript) and isinstance(node.slice[0].slice, cst.Index):
        return script.text(node.value).endswith(".shape")
    if isinstance(node, cst.Call):
        return script.text(node.func) in ("len", "int")
    value = script.constant(node)
    if value is not node and value not in seen:
        return _is_integer(script, value, (*seen, value))
    return isinstance(node, cst.Integer)
