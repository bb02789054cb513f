"""What only standalone Keras had in its backend, and what 2.x has as an op under another name."""

from __future__ import annotations

import functools
import re
from typing import Iterator

import libcst as cst

from tfcompat._tools.migrate import edits, spelling
from tfcompat._tools.migrate.edits import Edit, Finding
from tfcompat._tools.migrate.script import Script, UnsafeError
from tfcompat._tools.migrate.tree import Node, literal

_BACKEND = "tf.keras.backend."
_FORMATS = {"th": "channels_first", "tf": "channels_last"}
_OPS = {"logsumexp": "tf.reduce_logsumexp", "identity": "tf.identity", "size": "tf.size"}


def find(script: Script) -> Iterator[Finding]:
    for node in script.references():
        name = script.name(node)[len(_BACKEND) :] if script.name(node).startswith(_BACKEND) else ""
        op = name if re.match(r"tf\b", name) else _OPS.get(name)
        if op:
            plan = functools.partial(spelling.respell, script, node, op)
            yield edits.rewrite(script, node, f"Keras 3's backend lacks this. Use {op}.", plan)
        elif name in ("image_dim_ordering", "set_image_dim_ordering"):
            new = _BACKEND + name.replace("dim_ordering", "data_format")
            plan = functools.partial(_data_format, script, node, new)
            yield edits.rewrite(script, node, f"Keras 3's backend lacks this. Use {new}.", plan)


def _data_format(script: Script, node: Node, name: str) -> Iterator[Edit]:
    call = script.parent(node)
    around, order = script.parent(call), None
    if isinstance(call, cst.Call) and call.args:
        order = call.args[0].value
    elif isinstance(around, cst.Comparison):
        order = around.comparisons[0].comparator
    if literal(order) not in _FORMATS:
        raise UnsafeError('it is not used with a plain "th" or "tf"')
    yield from spelling.respell(script, node, name)
    yield edits.replace(script, order, f'"{_FORMATS[literal(order)]}"')
