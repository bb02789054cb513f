"""``history["acc"]``, which is ``"accuracy"`` from 2.0 on."""

from __future__ import annotations

from typing import Iterator

import libcst as cst

from tfcompat._tools.migrate.edits import Finding
from tfcompat._tools.migrate.script import Script
from tfcompat._tools.migrate.tree import Node, literal

_MESSAGE = (
    'From 2.0 on, metrics=["accuracy"] is recorded as "{0}uracy". Read that, or train with '
    "tfcompat.fit_dataset, whose History knows both spellings."
)


def find(script: Script) -> Iterator[Finding]:
    compiles = script.method_calls("compile")
    if any(literal(n) == "acc" for c in compiles for n in script.all(cst.SimpleString, within=c)):
        return  # The metric was given that name.
    for node in script.all(cst.Subscript):
        key = literal(getattr(node.slice[0].slice, "value", None))
        if key in ("acc", "val_acc") and _is_of_keras(script, node.value):
            yield Finding(node, _MESSAGE.format(key))


def _is_of_keras(script: Script, node: Node) -> bool:
    for value in [node, *script.values(node)]:
        if isinstance(value, cst.Attribute) and value.attr.value == "history":
            if {script.callee(each) for each in script.values(value.value)} != {
                "tfcompat.fit_dataset"
            }:
                return True
    return False
