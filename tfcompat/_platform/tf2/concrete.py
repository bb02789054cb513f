"""Trace a flat function into a concrete one, and call it with the least overhead."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np

from tfcompat._platform.held import Held
from tfcompat._platform.runtime_base import ArraySpec, FlatFunction, TensorView
from tfcompat._platform.tf import default_graph, private, tf
from tfcompat._platform.tf2 import clustering, updates


def trace(function: FlatFunction, specs: Sequence[ArraySpec]) -> Any:
    """Trace a function now. The result does not refer to it."""
    held = [function]
    untraced: list[Any] = []

    def step(*inputs: object) -> list[Any]:  # A TPU's cluster takes this name, so it is no lambda.
        if untraced:
            updates.note_first_trace(untraced.pop())
        outputs, graph = list(held[0](inputs)), default_graph()
        if getattr(graph, "deferred_internal_captures", None) and not graph.internal_captures:
            # Some releases take a collective's key for an argument, unless a capture precedes it.
            with tf.init_scope():
                too_large_to_inline = tf.zeros(256)
            graph.capture(too_large_to_inline)
        return outputs

    compiled = tf.function(step, autograph=False)
    untraced.append(compiled)
    try:
        return compiled.get_concrete_function(
            *(tf.TensorSpec(shape, dtype) for dtype, shape in specs)
        )
    finally:
        held.clear()  # Some releases keep the function alive, and would keep the user's model.


def flat_call(function: Any, step: Any) -> FlatFunction:
    """Call a step, or a loop around one.

    The public call checks the signature again, which takes as long as a small step.
    """

    def call(values: Sequence[Any]) -> Any:
        return function._call_flat([*map(_tensor, values)], function.captured_inputs) or []

    return clustering.if_wanted(call, step)


def _tensor(value: object) -> Any:
    if type(value) is TensorView and value.tensor is not None:
        return value.tensor
    if isinstance(value, np.ndarray):
        eager = private("eager.context").context()
        return private("framework.constant_op").convert_to_eager_tensor(value, eager)
    if isinstance(value, Held):
        return value.tensor
    return value if isinstance(value, tf.Tensor) else tf.convert_to_tensor(value)
