"""A loss function that reads a model's inner tensors, which only a graph of 1.x allowed."""

from __future__ import annotations

from typing import Iterator

import libcst as cst

from tfcompat._tools.migrate.edits import Finding
from tfcompat._tools.migrate.project import Project
from tfcompat._tools.migrate.script import Script
from tfcompat._tools.migrate.symbolic import keras_tensors
from tfcompat._tools.migrate.tree import Node, value_of

_MESSAGE = (
    "From 2.0 on, a loss function cannot read {}, which is computed from a Keras input. Give that "
    "term to model.add_loss."
)


def find(script: Script, project: Project) -> Iterator[Finding]:
    losses = filter(None, (value_of(call, "loss", 1) for call in script.method_calls("compile")))
    names = [name for loss in losses for name in script.all(cst.Name, within=loss)]
    functions = {
        n for name in names for n in script.targets(name) if isinstance(n, cst.FunctionDef)
    }
    for function in sorted(functions, key=script.span):
        for name in script.all(cst.Name, within=function.body):
            if name in keras_tensors(script) and _is_from_outside(script, name, function):
                yield Finding(name, _MESSAGE.format(name.value))
                break


def _is_from_outside(script: Script, name: Node, function: Node) -> bool:
    targets = script.targets(name)
    return not any(script.holds(function, n) or isinstance(n, cst.FunctionDef) for n in targets)
