"""Move the initial weights by a little more than rounding would, to see how far that carries."""

from __future__ import annotations

from typing import Any, Callable, ContextManager

import numpy as np

from tfcompat._platform.patching import Patches, Span
from tfcompat._platform.tf import tf
from tfcompat._tools.compare.recorder import loops, private
from tfcompat._tools.compare.recorder.journal import Journal, Rerun
from tfcompat._tools.compare.recorder.training import Training
from tfcompat._tools.compare.recorder.weights import Weights

_patches = Patches(Span.RECORDING)


class Nudger(Rerun):
    """Each entry moves by ``size`` times itself, up or down. A negative size mirrors the moves."""

    def __init__(self, size: float) -> None:
        self._size = size
        self._has_begun = False

    def applied(self, journal: Journal) -> ContextManager[object]:
        self._journal = journal
        return _patches.applied(self)

    def begin(self, training: Training) -> None:
        assert training.weights
        self._nudge(training.weights)

    @_patches.wrap(
        "tf.GradientTape.__enter__",
        reason="An eager loop has its first gradients before its first update shows its weights.",
    )
    def _nudge_before_first_tape(self, enter: Callable[..., Any], tape: object) -> Any:
        if not self._has_begun and tf.executing_eagerly():
            with self._journal.is_inside.set_to(True):
                self._nudge(Weights(loops.trainable(private.eager_variables()), by_age=True))
        return enter(tape)

    def _nudge(self, weights: Weights) -> None:
        self._has_begun, random = True, np.random.RandomState(0)
        weights.write(
            (
                weight,
                value * (1 + self._size * random.choice([-1, 1], value.shape)).astype(value.dtype),
            )
            for weight, value in weights.read()
            if value.dtype.kind == "f"
        )
