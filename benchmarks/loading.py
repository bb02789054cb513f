"""Six workers of ours, in order, beside six of Keras's. Times are in seconds an epoch."""

from __future__ import annotations

import functools
import time
from typing import Any

import tensorflow as tf

import tfcompat
from benchmarks import models
from benchmarks.timing import Samples, interleaved, seconds
from tfcompat._platform.tf import has

BATCHES, WAIT, WORKERS = 120, 0.05, 6


class Slow(tf.keras.utils.Sequence):
    """Waits for each batch, as for a disk or a network."""

    def __init__(self, wait: float, **options: Any) -> None:
        super().__init__(**options)
        self.wait, self.batch = wait, models.table(32)

    def __len__(self) -> int:
        return BATCHES

    def __getitem__(self, index: int) -> Any:
        time.sleep(self.wait)
        return self.batch


def _keras(model: Any, wait: float) -> None:
    if has.keras3:
        model.fit(Slow(wait, workers=WORKERS), verbose=0)
    else:
        model.fit(Slow(wait), workers=WORKERS, verbose=0)


def _ours(model: Any, wait: float) -> None:
    tfcompat.fit_dataset(model, Slow(wait), workers=WORKERS, verbose=0)


def _measure(fit: Any, model: Any) -> dict[str, float]:
    return {"later": seconds(fit, model, WAIT)}


def threads(rounds: int) -> Samples:
    """Without a seed, our workers are threads, as Keras's are."""
    contenders = {}
    for name, fit in (("model.fit", _keras), ("tfcompat", _ours)):
        model = models.mlp()
        for _ in range(2):  # Traces the step, and then what resets the metrics.
            fit(model, 0)
        contenders[name] = functools.partial(_measure, fit, model)
    return interleaved(contenders, rounds)


def processes(rounds: int) -> Samples:
    """With one, they are processes."""
    tfcompat.set_deterministic(0, ops=False)
    return threads(rounds)
