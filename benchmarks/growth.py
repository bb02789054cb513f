"""How time and memory grow with the work. Memory is anonymous resident bytes, on Linux."""

from __future__ import annotations

import contextlib
import functools
import gc
import tempfile
import threading
from pathlib import Path
from typing import Any, Callable

import numpy as np
import tensorflow as tf

import tfcompat
from benchmarks import custom_loop, models
from benchmarks.timing import Samples, interleaved, seconds

#: 2 GiB of float32.
LARGE = (2**19, 1024)


def _resident() -> int:
    status = Path("/proc/self/status").read_text()
    return 1024 * int(status.split("RssAnon:")[1].split()[0])


def peak(work: Callable[[], Any]) -> float:
    """The most memory while it runs, above what is in use now."""
    gc.collect()
    seen, done = [_resident()], threading.Event()

    def watch() -> None:
        while not done.wait(0.005):
            seen[1:] = [max(*seen, _resident())]

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        work()
    finally:
        done.set()
        watcher.join()
    return max(seen) - seen[0]


def _large(on_disk: bool, rounds: int) -> Samples:
    """Only once, since a process keeps memory that it has freed."""
    model = models.mlp(LARGE[1])
    model.get_weights()

    def train() -> None:
        with contextlib.ExitStack() as stack:
            x: Any = np.empty(LARGE, "float32")
            if on_disk:
                x = np.memmap(
                    stack.enter_context(tempfile.TemporaryFile()), x.dtype, "w+", 0, LARGE
                )
            x[:] = 0.5
            tfcompat.fit_dataset(model, x, np.zeros(len(x), "int64"), batch_size=512, verbose=0)

    return {"tfcompat": {"bytes": [peak(train)]}}


array, memmap = functools.partial(_large, False), functools.partial(_large, True)


def _tenfold(work: Callable[[int], Any], rounds: int) -> Samples:
    def measure(times: int) -> dict[str, float]:
        return {"later": seconds(work, times)}

    work(1)
    # Memory first, before a larger run can leave free memory behind, and apart from the timing.
    peaks = {times: peak(functools.partial(work, times)) for times in (1, 10)}
    samples = interleaved({f"{n}x": functools.partial(measure, n) for n in peaks}, rounds)
    for times, most in peaks.items():
        samples[f"{times}x"]["bytes"] = [most]
    return samples


def rows(rounds: int) -> Samples:
    """An epoch of 10,240 rows, and one of ten times as many."""
    model, data = models.mlp(), {times: models.table(times * 10_240) for times in (1, 10)}
    return _tenfold(lambda times: tfcompat.fit_dataset(model, *data[times], verbose=0), rounds)


def dataset(rounds: int) -> Samples:
    """A Dataset of 500 batches with ``class_weight``, and one of ten times as many."""
    model, batch = models.mlp(), tf.data.Dataset.from_tensors(models.table(256))
    fit = functools.partial(tfcompat.fit_dataset, model, class_weight={0: 2.0}, verbose=0)
    return _tenfold(lambda times: fit(batch.repeat(times * 500).prefetch(2)), rounds)


def calls(rounds: int) -> Samples:
    """200 calls of ``run_replica``, and ten times as many."""
    step, batch = custom_loop.make_step(tfcompat.get_strategy("cpu")), models.table(32)

    def work(times: int) -> None:
        for _ in range(times * 200):
            tfcompat.run_replica(step, batch=batch)

    return _tenfold(work, rounds)
