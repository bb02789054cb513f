"""Cut a source's passes into epochs."""

from __future__ import annotations

import itertools
from typing import Any, Callable, Iterator

from tfcompat import _seeds
from tfcompat._data.arrays import narrowed
from tfcompat._data.batch import Batch
from tfcompat._data.sources import Order, Source
from tfcompat._errors import InputError

_NO_BATCH = "The data has no rows: it gave no batch. If it is a generator, it may be spent."


class Stream:
    """The batches of each epoch. ``steps_name`` is the argument that ``steps`` came from."""

    def __init__(
        self,
        source: Source,
        steps: int | None,
        steps_name: str,
        *,
        continues: bool = False,
        order: Callable[[], Order] | None = None,
        transform: Callable[[Batch], Batch] | None = None,
    ) -> None:
        """With ``continues``, an epoch of ``steps`` goes on where the last one stopped."""
        if source.endless and steps is None:
            raise InputError(f"The data never ends. Pass {steps_name}, or remove its repeat().")
        self.source, self._limit, self._steps_name = source, steps, steps_name
        self._continues = steps is not None and (continues or not source.restarts)
        self._order, self._transform = order, transform
        self._open: Iterator[Batch] | None = None
        self._announced = False
        self._given = 0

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
        """The next batch, which stays in the stream."""
        batches = self._start()
        first = next(batches)
        self._open = itertools.chain([first], batches)
        return first

    def rewind(self) -> None:
        """Forget what was peeked at, because the epoch to start with has changed."""
        if self.source.restarts:
            self._open = None

    def epoch(self) -> Iterator[Batch]:
        """The batches of one epoch. Call ``end_epoch`` after it."""
        return itertools.islice(self._start(), self._limit)

    def end_epoch(self) -> None:
        """Tell the source, once."""
        if not self._continues:
            self._open = None
        self._announced = False
        self.source.notify("on_epoch_end")

    def _start(self) -> Iterator[Batch]:
        if not self._announced:
            self._announced = True
            self.source.notify("on_epoch_begin")
        if self._open is None:
            self._open = self._passes()
        return self._open

    def _passes(self) -> Iterator[Batch]:
        while True:
            before = self._given
            for batch in self.source.batches(self._order() if self._order else None):
                self._given += 1
                yield self._transform(batch) if self._transform else batch
            if not self._given:
                raise InputError(_NO_BATCH)
            if self._given == before:
                raise InputError(
                    f"The generator is spent after {self._given} batches. Pass a function that "
                    f"makes a new one each time, make it endless, or lower {self._steps_name}."
                )
            if not self._continues:
                return


def one_pass(source: Source, shuffle: bool) -> Iterator[Any]:
    """The batches for a custom loop: ``x``, ``(x, y)`` or ``(x, y, sample_weight)``."""
    stream = (1, _seeds.next_pass()) if shuffle else None

    def elements() -> Iterator[Any]:
        source.notify("on_epoch_begin")
        batch = None
        for batch in source.batches(stream and (lambda size: _seeds.permutation(size, *stream))):
            x, y, weight = batch.parts([narrowed(array) for array in batch.arrays])
            if weight is not None:
                yield x, y, weight
            else:
                yield x if y is None else (x, y)
        if batch is None:
            raise InputError(_NO_BATCH)
        source.notify("on_epoch_end")

    return elements()
