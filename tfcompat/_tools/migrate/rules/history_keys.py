"""``history["acc"]``, which is ``"accuracy"`` from 2.0 on."""

from __future__ import annotations

import functools
import re
from typing import Iterator

import libcst as cst

from tfcompat._tools.migrate import edits
from tfcompat._tools.migrate.edits import Edit, Finding
from tfcompat._tools.migrate.script import Script, UnsafeError
from tfcompat._tools.migrate.tree import Node, literal, value_of

_REMEDY = (
    'From 2.0 on, metrics=["accuracy"] is recorded as "{0}uracy". Write metrics=["acc"], which '
    "every release records under that name."
)
_READS_LONG_KEY = re.compile(
    r"""((history|logs)\w*(\[|\.get\()|monitor\s*=\s*)["'](val_)?accuracy|\{(val_)?accuracy[:}]"""
)


def find(script: Script) -> Iterator[Finding]:
    compiles = script.method_calls("compile")
    given = [script.constant(value_of(call, "metrics", 2)) for call in compiles]
    metrics = [n for each in given if each for n in script.all(cst.SimpleString, within=each)]
    if any(literal(node) == "acc" for node in metrics):
        return  # The metric was given that name.
    for index, (node, key) in enumerate(_reads(script)):
        plan = functools.partial(_plan, script, metrics)
        finding = edits.rewrite(script, node, _REMEDY.format(key), plan)
        if not (index and finding.edits):
            yield finding


def _reads(script: Script) -> Iterator[tuple[Node, str]]:
    """Those that fail without the key. A callback's ``monitor=`` would only warn."""
    for node in script.all(cst.Subscript):
        key = literal(getattr(node.slice[0].slice, "value", None))
        if key in ("acc", "val_acc") and _is_of_keras(script, node.value):
            yield node, key
    for call in script.method_calls("get"):
        key = literal(value_of(call, "", 0))
        if key in ("acc", "val_acc") and _is_of_keras(script, call.func.value):
            yield call, key
    for node in script.all(cst.SimpleString) if script.calls(r".*\.ModelCheckpoint") else ():
        for key in re.findall(r"\{((?:val_)?acc)[:}]", node.value)[:1]:
            yield node, key


def _plan(script: Script, metrics: list[Node]) -> Iterator[Edit]:
    long = [node for node in metrics if literal(node) == "accuracy"]
    if not long:
        raise UnsafeError("the model is compiled elsewhere")
    if _READS_LONG_KEY.search(script.source):
        raise UnsafeError("the script uses both spellings")
    for node in long:
        yield edits.replace(script, node, node.value.replace("accuracy", "acc"))


def _is_of_keras(script: Script, node: Node) -> bool:
    if script.text(node) == "logs":  # As callbacks call it.
        return True
    for value in [node, *script.values(node)]:
        if isinstance(value, cst.Attribute) and value.attr.value == "history":
            if {script.callee(each) for each in script.values(value.value)} != {
                "tfcompat.fit_dataset"
            }:
                return True
    return False
