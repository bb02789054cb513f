"""Move the initial weights by a little more than rounding would, to see how far that carries."""

from __future__ import annotations

import numpy as np

from tfcompat._tools.compare.recorder.journal import Rerun
from tfcompat._tools.compare.recorder.training import Training


class Nudger(Rerun):
    """Each entry moves by ``size`` times itself, up or down. A negative size mirrors the moves."""

    def __init__(self, size: float) -> None:
        self._size = size

    def begin(self, training: Training) -> None:
        assert training.weights
        random, weights = np.random.RandomState(0), training.weights
        weights.write(
            (
                weight,
                (value * (1 + random.choice([-1, 1], value.shape) * self._size)).astype(
                    value.dtype
                ),
            )
            for weight, value in zip(weights.all, map(np.asarray, weights.read()))
            if value.dtype.kind == "f"
        )
