"""``GradientTape`` for 1.x graphs.

A real tape gives ``None`` through a ``while_loop``, so the layers before an LSTM would stay
untrained. ``tf.gradients`` is right, once it is told where the tape did not record.
"""

from __future__ import annotations

from typing import Any, Callable

from tfcompat._platform.patching import Patches, Span
from tfcompat._platform.protocols import Operation, Tape
from tfcompat._platform.tf import default_graph, nest, tf

patches = Patches(Span.TRACE, when="sessions")


@patches.wrap(
    "tf.GradientTape.{_push_tape,_pop_tape}",
    reason="The gradient from the graph must stop where the tape did not record.",
)
def _note_tape_switches(
    switch: Callable[..., None], tape: Tape, *args: object, **kwargs: object
) -> None:
    # Recording starts and stops by turns; note the graph's size each time.
    switch(tape, *args, **kwargs)
    vars(tape).setdefault("_switches", []).append(default_graph().version)


@patches.replace(
    "tf.GradientTape.gradient",
    reason="A tape gives `None` through an LSTM, so the layers before it would stay untrained.",
)
def _gradient_from_graph(
    tape: Tape,
    target: object,
    sources: object,
    output_gradients: object = None,
    unconnected_gradients: object = "none",
) -> Any:
    targets = nest.flatten(target)
    gradients = tf.gradients(
        targets,
        nest.flatten(sources),
        None if output_gradients is None else nest.flatten(output_gradients),
        stop_gradients=_unrecorded_inputs(tape, targets),
        unconnected_gradients=unconnected_gradients,
    )
    return nest.pack_sequence_as(sources, gradients)


def _unrecorded_inputs(tape: Tape, targets: list[Any]) -> list[Any]:
    """The tensors that entered the recording from outside: constants, to a tape."""
    seen = {target.op for target in targets}
    todo, inputs = list(seen), []
    while todo:
        for tensor in todo.pop().inputs:
            op = tensor.op
            if op in seen:
                continue
            seen.add(op)
            if sum(position < op._id for position in tape._switches) % 2:
                todo.append(op)
            elif tensor.dtype.is_floating and not _is_snapshot(op):
                inputs.append(tensor)
    return inputs


def _is_snapshot(op: Operation) -> bool:
    # A reference variable is read through an op that is as old as the variable.
    return bool(op.type == "Identity" and op.inputs[0].op.type == "VariableV2")
