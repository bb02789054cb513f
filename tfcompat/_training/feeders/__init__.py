"""The ways to feed a model's step, each a class. The results do not depend on the way."""

from __future__ import annotations

from tfcompat._common.mode import Mode
from tfcompat._input.stream import Stream
from tfcompat._platform.generations import runtime
from tfcompat._training.feeders.converted import ConvertedFeeder
from tfcompat._training.feeders.host import ClusterFeeder, EagerFeeder, Feeder, StackingFeeder
from tfcompat._training.feeders.iterator import IteratorFeeder
from tfcompat._training.steps import ModelStep

#: Shorter epochs gain less from a loop than it takes to compile.
STACK_FROM = 16


def feeder_for(step: ModelStep, stream: Stream) -> Feeder:
    """Choose the quickest way that this step, its strategy and its data allow."""
    is_long = stream.steps is None or stream.steps >= STACK_FROM
    choices: list[tuple[object, type[Feeder]]] = [
        (hasattr(step.strategy, "convert"), ConvertedFeeder),
        (step.is_eager, EagerFeeder),
        (runtime.spans_workers(step.strategy), ClusterFeeder),
        (stream.element_spec is not None and not step.tpu, IteratorFeeder),
        (
            is_long and runtime.loops(step.strategy) and step.mode is not Mode.PREDICT,
            StackingFeeder,
        ),
    ]
    return next((cls for fits, cls in choices if fits), Feeder)(step, stream)
