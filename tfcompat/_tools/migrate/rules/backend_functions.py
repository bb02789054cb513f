"""What only standalone Keras had in its backend, and what 2.x has as an op under another name."""

from __future__ import annotations

import functools
from typing import Iterator

import libcst as cst

from tfcompat._tools.migrate import edits, keras_names, removed, spelling
from tfcompat._tools.migrate.edits import Edit, Finding
from tfcompat._tools.migrate.project import Project
from tfcompat._tools.migrate.script import Script, UnsafeError
from tfcompat._tools.migrate.tree import Node, literal

_FORMATS = {"th": "channels_first", "tf": "channels_last"}
_OPS = {"logsumexp": "tf.reduce_logsumexp", "identity": "tf.identity", "size": "tf.size"}


def find(script: Script, project: Project) -> Iterator[Finding]:
    for node in script.references():
        match = removed.OF_THE_BACKEND.fullmatch(script.name(node))
        if match and match[1].endswith("dim_ordering"):
            new = match[1].replace("dim_ordering", "data_format")
            plan = functools.partial(_data_format, script, node, new)
            yield edits.rewrite(script, node, f"Keras 3's backend lacks this. Use {new}.", plan)
        elif match:
            op = _OPS.get(match[1], match[1])
            plan = functools.partial(spelling.respell, script, node, keras_names.home(op))
            yield edits.rewrite(script, node, f"Keras 3's backend lacks this. Use {op}.", plan)


def _data_format(script: Script, node: Node, name: str) -> Iterator[Edit]:
    call = script.parent(node)
    around, order = script.parent(call), None
    if isinstance(call, cst.Call) and call.args:
        order = call.args[0].value
    elif isinstance(around, cst.Comparison):
        order = around.comparisons[0].comparator
    if literal(order) not in _FORMATS or not isinstance(node, cst.Attribute):
        raise UnsafeError('it is not called on the backend with a plain "th" or "tf"')
    yield edits.replace(script, node.attr, name)
    yield edits.replace(script, order, f'"{_FORMATS[literal(order)]}"')
