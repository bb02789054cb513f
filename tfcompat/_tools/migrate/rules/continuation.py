"""A backslash continuation in a method, which AutoGraph cannot dedent on 2.1 (tf#35765)."""

from __future__ import annotations

import re
from typing import Iterator

import libcst as cst

from tfcompat._tools.migrate.edits import Finding
from tfcompat._tools.migrate.project import Project
from tfcompat._tools.migrate.script import Script
from tfcompat._tools.migrate.tree import Node

_CALLED_BY_KERAS = ("call", "train_step", "test_step", "predict_step")
_MESSAGE = (
    "On 2.1, AutoGraph cannot convert a method with a backslash continuation, so an if or a loop "
    "on a tensor raises. Break the line within parentheses."
)


def find(script: Script, project: Project) -> Iterator[Finding]:
    for owner in script.all(cst.ClassDef) if re.search(r"\\[\r\n]", script.source) else ():
        for method in _converted(script, owner):
            spaces = script.all(cst.SimpleWhitespace, within=method)
            yield from (Finding(space, _MESSAGE) for space in spaces if "\\" in space.value)


def _is_traced(script: Script, method: Node) -> bool:
    decorators = [each.decorator for each in method.decorators]
    return any("tf.function" in (script.name(each), script.callee(each)) for each in decorators)


def _converted(script: Script, owner: Node) -> list[Node]:
    """The methods that are traced, and those that they use."""
    methods = [each for each in owner.body.body if isinstance(each, cst.FunctionDef)]
    is_keras = any("keras." in script.name(base.value) for base in owner.bases)
    found = [
        method
        for method in methods
        if _is_traced(script, method) or (is_keras and method.name.value in _CALLED_BY_KERAS)
    ]
    for method in found:
        used = {script.text(each) for each in script.all(cst.Attribute, within=method)}
        found += [m for m in methods if f"self.{m.name.value}" in used and m not in found]
    return found
