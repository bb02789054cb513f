"""Graphs and sessions of the script's own, which Keras 3 cannot take part in."""

from __future__ import annotations

from typing import Iterator

from tfcompat._tools.migrate import first_generation
from tfcompat._tools.migrate.edits import Finding
from tfcompat._tools.migrate.known_names import FIRST_GENERATION
from tfcompat._tools.migrate.project import Project
from tfcompat._tools.migrate.script import Script
from tfcompat._tools.migrate.tree import value_of

_GRAPH_MODE = r"tf\.(disable_v2_behavior|disable_eager_execution)"


def find(script: Script, project: Project) -> Iterator[Finding]:
    for node in first_generation.of_graphs(script):
        needs_graph = project.lines <= FIRST_GENERATION or "placeholder" in script.name(node)
        if first_generation.is_reached_directly(script, node):
            yield Finding(node, "TensorFlow 2 has graphs and sessions only in tf.compat.v1.")
        elif script.name(node).startswith(("tf.layers.", "tf.nn.rnn_cell.")):
            yield Finding(node, "The layers and cells of TensorFlow 1 are a part of Keras 2.")
        elif needs_graph and not project.anywhere(_makes_graphs):
            yield Finding(node, "This needs a graph, and TensorFlow 2 runs eagerly.")
    for call in script.calls(_GRAPH_MODE) if project.anywhere(_compiles) else ():
        yield Finding(call, "Keras 3 trains only with eager execution on.")
    for call in script.method_calls("compile"):
        optimizer = script.constant(value_of(call, "optimizer", 0))
        if script.is_call(optimizer, r"tf\.train\.\w+Optimizer"):
            yield Finding(call, "Keras 3 refuses the optimizers of tf.train.")


def _makes_graphs(script: Script, project: Project) -> bool:
    return bool(script.calls(rf"{_GRAPH_MODE}|tf\.Graph"))


def _compiles(script: Script, project: Project) -> bool:
    return project.uses_keras() and any(
        not script.callee(n) for n in script.method_calls("compile")
    )
