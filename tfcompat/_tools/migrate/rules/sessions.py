"""Graphs and sessions of the script's own, which Keras 3 cannot take part in."""

from __future__ import annotations

from typing import Iterator

from tfcompat._tools.migrate import first_generation, removed
from tfcompat._tools.migrate.edits import Finding
from tfcompat._tools.migrate.script import Script
from tfcompat._tools.migrate.tree import value_of

_GONE = (
    "TensorFlow 2 has no {}. Write `import tensorflow.compat.v1 as tf` and call "
    "tf.disable_v2_behavior(), or use `tfcompat run --tf 1.15`."
)
_GRAPH_MODE = r"tf\.(disable_v2_behavior|disable_eager_execution)"
_NEEDS_KERAS = ("tf.keras.", "tf.layers.", "tf.nn.rnn_cell.")


def find(script: Script) -> Iterator[Finding]:
    seen = set()
    for node in first_generation.of_graphs(script):
        if first_generation.is_reached_directly(script, node) and script.name(node) not in seen:
            seen.add(script.name(node))
            yield Finding(node, _GONE.format(script.name(node)))
    if seen:
        return
    switches = script.calls(_GRAPH_MODE)
    if not switches:
        for call in script.calls(r"tf\.(sparse_)?placeholder")[:1]:
            if not script.calls(r"tf\.Graph"):
                yield Finding(call, "This needs a graph. Call tf.compat.v1.disable_v2_behavior().")
    if script.keeps_keras2:
        return
    users = [node for node in script.references() if script.name(node).startswith(_NEEDS_KERAS)]
    layers = [node for node in users if not script.name(node).startswith("tf.keras.")]
    for node in layers[:1]:
        yield Finding(node, f"{script.name(node)} is a part of Keras 2. {removed.TF_KERAS}")
    if script.method_calls("compile") and users and not layers:
        for call in switches:
            yield Finding(call, f"Keras 3 trains only with eager execution on. {removed.TF_KERAS}")
    for call in script.method_calls("compile"):
        optimizer = script.constant(value_of(call, "optimizer", 0))
        if script.is_call(optimizer, r"tf\.train\.\w+Optimizer"):
            remedy = f"Use one from tf.keras.optimizers. {removed.TF_KERAS}"
            yield Finding(call, f"Keras 3 refuses the optimizers of tf.train. {remedy}")
