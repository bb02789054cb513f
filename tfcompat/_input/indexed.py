"""Read a ``Sequence`` in order, with the same batches for any number of workers."""

from __future__ import annotations

import collections
import concurrent.futures
import contextlib
import functools
import itertools
import logging
import time
from typing import Any, Callable, Iterator, NamedTuple

from tfcompat._input import forks, loader_state
from tfcompat._input.base import SKIPPED, Batches, Source
from tfcompat._input.batch import Batch, SparsePlaces
from tfcompat._input.trail import Trail
from tfcompat._model_state import reach
from tfcompat._platform import internals, seeds
from tfcompat._platform.protocols import Loader
from tfcompat._platform.seeds import Pass

logger = logging.getLogger("tfcompat")

#: By default a worker hangs once it has taken so long, and so many times the slowest batch's time.
PATIENCE_SECONDS, PATIENCE_FACTOR = 60, 30
_EVENTS = {"on_epoch_begin": 1, "on_epoch_end": 2}


class Loading(NamedTuple):
    """How batches are loaded: ``fit``'s arguments about workers, and what the model takes."""

    workers: int = 1
    queue_size: int = 10
    processes: bool = False
    #: The seconds that a worker process may take for a batch; ``None`` leaves it to us.
    timeout: float | None = None
    sparse: SparsePlaces | None = None


class Indexed(Source):
    """A ``Sequence`` or a ``PyDataset``."""

    def __init__(self, sequence: Loader, name: str, loading: Loading) -> None:
        self._sequence, self._name, self._queue_size = sequence, name, loading.queue_size
        self._sparse, self._timeout = loading.sparse, loading.timeout
        self._slowest = 0.0
        own_workers, own_processes = internals.own_workers(sequence)
        self._workers = max(loading.workers, own_workers)
        # Threads would share the global generators, and draw from them in no fixed order.
        self._seeded = seeds.current() is not None
        wanted = loading.processes or own_processes
        self._forks = bool(self._seeded or wanted) and self._workers > 1
        self.loader = sequence if self._workers == 1 and loading.workers else None
        self._primed, self._random = False, loader_state.Draws(sequence)
        #: Counts the loader's own events, each of which outdates what was loaded ahead.
        self._events = 0
        self._changed: set[str] = set()
        self.steps = self._length()
        self.endless = self.steps is None

    def _length(self) -> int | None:
        if hasattr(type(self._sequence), "__len__"):
            return len(self._sequence)
        return self._sequence.num_batches

    def start_trail(self) -> None:
        self.trail = Trail(self._sequence)

    def notify(self, event: str, this_pass: Pass) -> None:
        self._events += 1
        self._find_generators()
        with self._draws(this_pass, _EVENTS[event], 0, forked=False):
            getattr(self._sequence, event, lambda: None)()

    def batches(self, this_pass: Pass) -> Batches:
        size = self._length()  # ``on_epoch_end`` may have changed it.
        order = None if size is None else this_pass.order(size)

        def indices(start: int) -> Iterator[int]:
            if size is None:
                return itertools.count(start)
            return iter(range(start, size) if order is None else order[start:].tolist())

        done = 0
        while size is None or done < size:
            state = self._events, self.skipping
            try:
                with contextlib.closing(self._from(this_pass, indices(done))) as batches:
                    for batch in batches:
                        done += 1
                        yield batch
                        if state != (self._events, self.skipping):
                            break
            except forks.UnforkableError as error:
                self._do_without_forks(str(error))

    def _from(self, this_pass: Pass, indices: Iterator[int]) -> Batches:
        if self.skipping:
            yield from (SKIPPED for _ in indices)
            return
        load = functools.partial(self._load, this_pass)
        self._find_generators()
        if not self._primed:
            # What a loader sets up on first use, such as its order, all workers must inherit.
            self._primed = True
            yield self._batch(self._timed(load, next(indices)))
        elif self._forks:
            loader_state.require_forkable(self._sequence)
            apart = functools.partial(self._load_apart, this_pass, loader_state.StrayDraws())
            with forks.Forks(apart) as processes:

                def fetch(index: int) -> Batch:
                    call = functools.partial(processes.call, timeout=self._patience)
                    return self._received(*self._timed(call, index))

                yield from self._ahead(fetch, indices, processes)
        elif self._workers > 1 and not self._seeded:
            yield from self._ahead(lambda index: self._batch(load(index)), indices, None)
        else:
            yield from (self._batch(load(index)) for index in indices)

    def _find_generators(self) -> None:
        if self._seeded or self._forks:
            self._random.look_again()

    def _timed(self, load: Callable[[int], Any], index: int) -> Any:
        started = time.monotonic()
        result = load(index)
        self._slowest = max(self._slowest, time.monotonic() - started)
        return result

    def _patience(self) -> float:
        return self._timeout or max(PATIENCE_SECONDS, PATIENCE_FACTOR * self._slowest)

    def _ahead(
        self, load: Callable[[int], Batch], indices: Iterator[int], processes: forks.Forks | None
    ) -> Batches:
        """Load in threads, each of which may just wait for a process."""
        queue: collections.deque[concurrent.futures.Future[Batch]] = collections.deque()
        workers = min(self._workers, self._queue_size + 1)
        with concurrent.futures.ThreadPoolExecutor(workers) as threads:
            try:
                for number, index in enumerate(indices):
                    if processes and number < workers:
                        processes.add()
                    queue.append(threads.submit(load, index))
                    if len(queue) > self._queue_size:
                        yield queue.popleft().result()
                while queue:
                    yield queue.popleft().result()
            finally:
                for future in queue:
                    future.cancel()
                if processes:
                    processes.kill()

    @contextlib.contextmanager
    def _draws(self, this_pass: Pass, event: int, index: int, forked: bool) -> Iterator[None]:
        key = tuple(map(int, (*this_pass.key, event, index)))
        with contextlib.ExitStack() as stack:
            if self.trail:
                stack.enter_context(self.trail.at(str(key), is_event=bool(event)))
            if self._seeded or forked:
                stack.enter_context(self._random.seeded(key))
            yield

    def _load(self, this_pass: Pass, index: int, forked: bool = False) -> Any:
        with self._draws(this_pass, 0, index, forked):
            return self._sequence[index]

    def _load_apart(
        self, this_pass: Pass, stray_draws: loader_state.StrayDraws, index: int
    ) -> tuple[Any, list[str]]:
        before = reach.attributes(self._sequence)
        with stray_draws.refused():
            element = self._load(this_pass, index, forked=True)
        return element, loader_state.changed(self._sequence, before)

    def _received(self, element: object, changed: list[str]) -> Batch:
        if not self._changed and changed:
            self._changed.update(changed)
            logger.warning(
                "%s sets its attribute %s while it loads a batch, and each worker has its own "
                "copy. Make a batch depend on its index alone, or use workers=1.",
                type(self._sequence).__name__,
                changed[0],
            )
        return self._batch(element)

    def _batch(self, element: object) -> Batch:
        return Batch.of_element(element, self._name, sparse=self._sparse)

    def _do_without_forks(self, cause: str) -> None:
        self._forks = False
        logger.warning(
            "%s, so %s is loaded in this process, %s. The results are the same.",
            cause,
            type(self._sequence).__name__,
            "a batch at a time" if self._seeded else "by threads",
        )
