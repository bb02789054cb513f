"""Cut a source's passes into epochs."""

from __future__ import annotations

import collections
import contextlib
import itertools
import math
from typing import Any, Callable, Iterable, Iterator

import numpy as np

from tfcompat._common.state import temporarily
from tfcompat._errors import InputError
from tfcompat._input import composites
from tfcompat._input.arrays import narrowed
from tfcompat._input.base import SKIPPED, Batches, Source
from tfcompat._input.batch import Batch
from tfcompat._platform.runtime_base import TensorView
from tfcompat._platform.seeds import Pass, Use

NO_BATCH = "The data has no rows: it gave no batch. If it is a generator, it may be spent."

#: Data that starts with more empty batches than this, and than its length, is taken to be empty.
MOST_EMPTY_BATCHES = 1000


class Stream:
    """The batches of each epoch. ``steps_name`` is the argument that ``steps`` came from."""

    def __init__(
        self,
        source: Source,
        steps: int | None,
        steps_name: str,
        use: Use,
        epoch: Callable[[], int],
        *,
        shuffle: bool = False,
    ) -> None:
        """``epoch`` tells the current epoch's number, which decides its order and its draws."""
        if source.endless and steps is None:
            raise InputError(f"The data never ends. Pass {steps_name}, or remove its repeat().")
        self.source, self._limit, self._steps_name = source, steps, steps_name
        #: An epoch of ``steps`` goes on where the last one stopped.
        self._continues = steps is not None and (use is Use.TRAINING or not source.restarts)
        self._use, self._epoch, self._shuffle = use, epoch, shuffle
        self._open: Batches | None = None
        self._peeked: list[Batch] = []
        #: The number of the epoch that has begun, and of the passes that were started in it.
        self._begun: int | None = None
        self._passes_begun = 0
        self._given = 0
        #: The batch that the source gave last, and how many it gave for the last epoch.
        self.last, self.length = SKIPPED, 0
        self._given_before = 0
        #: How many more batches the epoch may have.
        self.room = math.inf

    @property
    def steps(self) -> int | None:
        """The number of batches in an epoch, if known."""
        known = [steps for steps in (self._limit, self.source.steps) if steps is not None]
        return self._limit if self._continues else min(known, default=None)

    def require_passes(self, passes: int) -> None:
        """Refuse early what is sure to run dry."""
        if passes > 1 and self._limit is None and not self.source.restarts:
            raise InputError(
                f"A generator can be read once, but {passes} passes are needed. Pass the function "
                f"that makes it (without calling it), or an endless one with {self._steps_name}."
            )

    def peek(self) -> Batch:
        """The next batch that has rows. It stays in the stream."""
        while not (self._peeked and self._peeked[-1].arrays):
            batch = next(self._start(), None)
            if batch is None or len(self._peeked) > max(self.source.steps or 0, MOST_EMPTY_BATCHES):
                raise InputError(NO_BATCH)
            self._peeked.append(batch)
        return self._peeked[-1]

    def rewind(self) -> None:
        """Forget what was peeked at, because the epoch to start with has changed."""
        if self.source.restarts:
            self.close()
            self._begun, self._passes_begun = self._epoch(), 0
            self._given_before = self._given

    def epoch(self) -> Iterator[Batch]:
        """The batches of one epoch. Call ``end_epoch`` after it."""
        peeked = self._peeked[: self._limit]
        del self._peeked[: self._limit]
        self.room = self._limit or math.inf
        return self._while_room(itertools.chain(peeked, self._start()))

    def _while_room(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        for batch in batches:
            self.room -= 1
            yield batch
            if not self.room:
                return

    def put_back(self, batches: Iterable[Batch]) -> None:
        """Keep the batches that were loaded ahead when an epoch was stopped."""
        self._peeked[:0] = batches

    def count_taken(self, count: int, last: Batch) -> None:
        """A compiled loop has taken so many batches from the source's ``feed``."""
        self._given += count
        self.room -= count
        self.last = last

    def end_epoch(self) -> None:
        """Tell the source, once."""
        if not self._continues:
            self.close()
        self._notify("on_epoch_end")
        self.length, self._given_before = self._given - self._given_before, self._given
        self._begun, self._passes_begun = None, 0

    def skip_epoch(self, whole: bool = True, read_from: int | None = None) -> None:
        """Leave the data as an epoch of training would, but read as little of it as can be.

        Unless ``whole``, a pass that ends with the epoch is only begun. The batches from the
        number ``read_from`` on are read in any case.
        """
        batches = self.epoch()
        with temporarily(self.source, skipping=True):
            count = read_from if whole or self._continues else 1
            collections.deque(itertools.islice(batches, count), 0)
        if read_from is not None:
            collections.deque(batches, 0)
        self.end_epoch()

    def close(self) -> None:
        """End the pass that is under way, and its workers."""
        if self._open is not None:
            self._open.close()
        self._open, self._peeked = None, []

    def _notify(self, event: str) -> None:
        self.source.notify(event, Pass((self._use, self._begun or 0, 0)))

    def _start(self) -> Batches:
        if self._begun is None:
            self._begun = self._epoch()
            self._notify("on_epoch_begin")
        if self._open is None:
            self._open = self._passes()
        return self._open

    def _passes(self) -> Batches:
        while True:
            before = self._given
            this_pass = Pass((self._use, self._begun or 0, self._passes_begun), self._shuffle)
            self._passes_begun += 1
            with contextlib.closing(self.source.batches(this_pass)) as batches:
                for batch in batches:
                    self._given += 1
                    self.last = batch
                    yield batch
            if not self._given:
                raise InputError(NO_BATCH)
            if self._given == before:
                raise InputError(
                    f"The generator is spent after {self._given} batches. Pass a function that "
                    f"makes a new one each time, make it endless, or lower {self._steps_name}."
                )
            if not self._continues:
                return


def one_pass(source: Source, shuffle: bool) -> Iterator[Any]:
    """The batches for a custom loop: ``x``, ``(x, y)`` or ``(x, y, sample_weight)``."""
    this_pass = Pass.next(Use.BATCHES, shuffle)

    def elements() -> Iterator[Any]:
        source.notify("on_epoch_begin", this_pass)
        batch = None
        for batch in (each for each in source.batches(this_pass) if each.arrays):
            x, y, weight = batch.parts([_for_the_user(column) for column in batch.arrays])
            if weight is not None:
                yield x, y, weight
            else:
                yield x if y is None else (x, y)
        if batch is None:
            raise InputError(NO_BATCH)
        source.notify("on_epoch_end", this_pass)

    return elements()


def _for_the_user(column: object) -> Any:
    own = np.array(column) if isinstance(column, TensorView) else column
    return composites.as_tensorflows(narrowed(own))
