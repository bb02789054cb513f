"""How much faster ``fit_dataset`` gets with workers: ``python benchmarks/workers.py``."""

from __future__ import annotations

import os
import statistics
import time
from typing import Any, Callable

import numpy as np
import tensorflow as tf

import tfcompat

BATCHES, SECONDS, REPEATS = 60, 0.05, 3


def wait() -> None:
    time.sleep(SECONDS)


def compute() -> None:
    end = time.process_time() + SECONDS
    while time.process_time() < end:
        pass


class Slow(tf.keras.utils.Sequence):
    def __init__(self, work: Callable[[], None]) -> None:
        super().__init__()
        self.work = work

    def __len__(self) -> int:
        return BATCHES

    def __getitem__(self, index: int) -> Any:
        self.work()
        return np.random.normal(size=(32, 8)), np.zeros((32, 1))


def main() -> None:
    tfcompat.set_deterministic(0)
    model = tf.keras.Sequential([tf.keras.layers.Dense(1, input_shape=(8,))])
    model.compile("sgd", "mse")
    tfcompat.fit_dataset(model, Slow(lambda: None), verbose=0)  # Traces the step.

    def seconds(work: Callable[[], None], workers: int) -> float:
        started = time.perf_counter()
        tfcompat.fit_dataset(model, Slow(work), workers=workers, verbose=0)
        return time.perf_counter() - started

    for work in (wait, compute):
        ratio = statistics.median(seconds(work, 1) / seconds(work, 6) for _ in range(REPEATS))
        print(
            f"{work.__name__}: 6 workers are {ratio:.1f} times as fast, on {os.cpu_count()} cores"
        )


if __name__ == "__main__":
    main()
