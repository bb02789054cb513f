"""``history["acc"]``, which is ``"accuracy"`` from 2.0 on."""

from __future__ import annotations

import functools
import itertools
import re
from typing import Iterator

import libcst as cst

from tfcompat._tools.migrate import edits
from tfcompat._tools.migrate.edits import Edit, Finding
from tfcompat._tools.migrate.known_names import FIRST_GENERATION
from tfcompat._tools.migrate.project import Project
from tfcompat._tools.migrate.script import Script, UnsafeError
from tfcompat._tools.migrate.tree import Node, literal, value_of

_REMEDY = (
    'From 2.0 on, metrics=["accuracy"] is recorded as "{0}uracy". Write metrics=["acc"], which '
    "every release records under that name."
)
_READS_LONG_KEY = re.compile(
    r"""((history|logs)\w*(\[|\.get\()|monitor\s*=\s*)["'](val_)?accuracy|\{(val_)?accuracy[:}]"""
)


def find(script: Script, project: Project) -> Iterator[Finding]:
    is_named_so = _names_it_so(script, project) or project.anywhere(_names_it_so)
    if is_named_so or not project.lines & FIRST_GENERATION:
        return
    for node, key in itertools.islice(_reads(script), 1):
        yield edits.rewrite(
            script, node, _REMEDY.format(key), functools.partial(_plan, script, project)
        )


def _metrics(script: Script) -> list[Node]:
    given = {
        script.constant(value_of(call, "metrics", 2)) for call in script.method_calls("compile")
    }
    return [node for each in given - {None} for node in script.all(cst.SimpleString, within=each)]


def _names_it_so(script: Script, project: Project) -> bool:
    return any(literal(node) == "acc" for node in _metrics(script))


def _reads_long_key(script: Script, project: Project) -> bool:
    return bool(_READS_LONG_KEY.search(script.source))


def _reads(script: Script) -> Iterator[tuple[Node, str]]:
    """Those that fail without the key, and so show that the script's own release had it."""
    for node in script.all(cst.Subscript):
        key = literal(getattr(node.slice[0].slice, "value", None))
        if key in ("acc", "val_acc") and _is_of_keras(script, node.value):
            yield node, key
    for node in script.all(cst.SimpleString) if script.calls(r".*\.ModelCheckpoint") else ():
        for key in re.findall(r"\{((?:val_)?acc)[:}]", node.value)[:1]:
            yield node, key


def _plan(script: Script, project: Project) -> Iterator[Edit]:
    long = [node for node in _metrics(script) if literal(node) == "accuracy"]
    if not long:
        raise UnsafeError("the model is compiled elsewhere")
    if project.anywhere(_reads_long_key):
        raise UnsafeError("the project uses both spellings")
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
