"""Load the next batches while a step runs.

The loader stays in the caller's thread, and the step goes to another. So the loader never runs
beside a callback, and Ctrl-C reaches it.
"""

from __future__ import annotations

import collections
import concurrent.futures
import random
import threading
import time
from typing import Any, Callable, Iterator, Sequence

import numpy as np

from tfcompat._input.batch import Batch
from tfcompat._platform.generations import runtime
from tfcompat._platform.runtime_base import FlatFunction

#: No more is loaded ahead once so much is waiting.
WAITING_BYTES = 16 << 20


class ReadAhead(Iterator[Batch]):
    """One epoch's batches."""

    def __init__(self, batches: Iterator[Batch], wanted: bool) -> None:
        self._batches = batches
        #: What has been loaded, and not yet asked for.
        self.waiting: collections.deque[Batch] = collections.deque()
        self._error: Exception | None = None
        #: Whether ``beside`` loads. It starts once a step, with its callbacks, has been seen to
        #: leave the global generators alone, since loading would else change who gets which draw.
        self.active = False
        self._on_trial, self._has_run = wanted, False
        self._generators: Any = None
        self._thread = concurrent.futures.ThreadPoolExecutor(1)
        #: How long the last call of a program took.
        self._seconds = 0.0

    def __next__(self) -> Batch:
        if self.waiting:
            return self.waiting.popleft()
        if self._error is not None:
            raise self._error
        if self._on_trial and self._has_run and self._generators == _global_generators():
            self._on_trial, self.active = False, True
        batch = next(self._batches)
        if self._on_trial:
            self._has_run, self._generators = False, _global_generators()
        return batch

    def beside(self, most: int, exactly: bool) -> Callable[[FlatFunction, Sequence[Any]], Any]:
        """Calls a program, and loads until it has ended or, if ``exactly``, so many are waiting."""

        def call(function: FlatFunction, values: Sequence[Any]) -> Any:
            self._has_run = True
            if not self.active:
                return self._timed(function, values)
            function, started = runtime.for_another_thread(function), threading.Event()
            expected_end = time.perf_counter() + self._seconds

            def run() -> Any:
                started.set()
                return self._timed(function, values)

            def enough(seconds_of_load: float) -> bool:
                """A load that outlasts the step would keep the next step waiting."""
                is_late = time.perf_counter() + seconds_of_load / 2 > expected_end
                return not exactly and (is_late or step.done())

            step = self._thread.submit(run)
            started.wait()  # A loader in pure Python would keep the step from starting.
            self.load(most, enough)
            return step.result()

        return call

    def _timed(self, function: FlatFunction, values: Sequence[Any]) -> Any:
        started = time.perf_counter()
        result = function(values)
        self._seconds = time.perf_counter() - started
        return result

    def load(self, most: int, enough: Callable[[float], bool] = lambda seconds: False) -> None:
        """Load until so many are waiting, or ``enough`` says so after a load of some seconds."""
        size = sum(column.nbytes for batch in self.waiting for column in batch.arrays)
        while len(self.waiting) < most and size < WAITING_BYTES and self._error is None:
            started = time.perf_counter()
            try:
                self.waiting.append(next(self._batches))
            except Exception as error:  # It belongs after the batches before it, as the end does.
                self._error = error
                return
            size += sum(column.nbytes for column in self.waiting[-1].arrays)
            if enough(time.perf_counter() - started):
                return

    def close(self) -> None:
        """Wait for a step that is still running."""
        self._thread.shutdown()


def _global_generators() -> Any:
    state: Any = np.random.get_state()
    return random.getstate(), state[1].tobytes(), state[2:]
