"""Read a worker's share of the data, in step with the other workers of a cluster.

A step is traced for whole batches. Since each replica takes only its own rows from one, blanks
stand for the rows of the other workers.
"""

from __future__ import annotations

import contextlib
import pickle
import zlib
from typing import Any, Iterable

import numpy as np

from tfcompat._common.notices import warn_once
from tfcompat._devices import strategies
from tfcompat._input import cluster_sync, composites
from tfcompat._input.ahead import ReadAhead
from tfcompat._input.base import Batches, Source
from tfcompat._input.batch import NO_ROWS, Batch
from tfcompat._input.joining import joined
from tfcompat._platform.generations import runtime
from tfcompat._platform.held import Held
from tfcompat._platform.protocols import Strategy
from tfcompat._platform.seeds import Pass

#: The number of rows of a worker whose share has ended.
_ENDED = -1
#: In one exchange, workers compare the shapes of so many batches.
_COMPARED_AT_ONCE = 64


class Shared(Source):
    """This worker's share, in step with the other workers. A pass ends when all shares have."""

    same_on_all_workers = False

    def __init__(self, own: Source, strategy: Strategy, name: str) -> None:
        self.own, self.strategy, self._name = own, strategy, name
        self.endless = own.endless
        #: This worker's part of the last batch, if each worker's loop can read on after its own.
        self.leading: Batch | None = None
        self._here = runtime.replicas_here(strategy)
        self._workers = strategy.num_replicas_in_sync // len(self._here)
        self._compared = False

    def may_gather(self) -> bool:
        return self.own.may_gather()

    def batches(self, this_pass: Pass) -> Batches:
        gathers = self.may_gather()
        with contextlib.closing(self.own.batches(this_pass)) as batches:
            coming = ReadAhead(batches, wanted=False)
            while True:
                # The first batch is read before it is known whether a loop will take the others.
                is_for_loop = not self._compared or (self.own.holds and not self.skipping)
                coming.load(_COMPARED_AT_ONCE if gathers and not is_for_loop else 1)
                feed, waiting = self.own.feed, coming.waiting
                is_level = gathers and len(waiting) == 1 and feed is not None and feed.is_open
                with strategies.scope(self.strategy):
                    seen = self._exchange(len(waiting), _layout_of(waiting), is_level)
                count = min(each[0] for each in seen)
                is_alike = count > 0 and len({each[:2] for each in seen}) == 1
                for _ in range(max(1, count)):
                    own = next(coming, None)
                    with strategies.scope(self.strategy):
                        whole = self._whole(own, is_alike, all(each[2] for each in seen))
                    if whole is None:
                        return
                    yield whole

    def completed(self, batch: Batch) -> Batch:
        replicas = self.strategy.num_replicas_in_sync
        if batch.rows % replicas:  # It has no blanks.
            return batch
        each = batch.rows // replicas
        return self._gathered(batch.take(slice(each * self._here.start, each * self._here.stop)))

    def checksum(self, batch: Batch) -> int:
        return zlib.crc32(repr(self._exchange(super().checksum(batch), 0)).encode())

    def among_blanks(self, own: Batch, axis: int = 0) -> Batch:
        """Put this worker's rows, which lie along that axis, at their place in a whole batch."""
        rows, number = own.arrays[0].shape[axis], self._here.start // len(self._here)
        blanks = rows * number, rows * (self._workers - number - 1)
        return Batch(own.structure, [_padded(column, axis, blanks) for column in own.arrays])

    def _exchange(self, *numbers: int) -> list[tuple[int, ...]]:
        return cluster_sync.exchange(self.strategy, *numbers)[:: len(self._here)]

    def _whole(self, own: Batch | None, is_alike: bool, is_level: bool) -> Batch | None:
        """Make the whole batch of which this is a part.

        ``is_alike``: all workers are known to have a batch of this one's shapes. ``is_level``: none
        has read beyond it.
        """
        # Rows travel only where the shares differ in size, which is mostly at their ends.
        rows = _ENDED if own is None else own.rows if own.arrays else 0
        own, self.leading = own or NO_ROWS, None
        seen = [(rows, 0)] if is_alike else self._exchange(rows, _layout_of([own]))
        if all(count == _ENDED for count, _ in seen):
            return None
        if not self._compared:
            self._warn_of_equal_shares(own)
        is_even = len(set(seen)) == 1 and rows > 0 and rows % len(self._here) == 0
        is_dense = not any(map(composites.is_composite, own.arrays))
        if is_even and is_dense and self.runs_on is self.strategy:
            self.leading = own if is_level else None
            return self.among_blanks(own)
        return self._gathered(own)

    def _gathered(self, own: Batch) -> Batch:
        columns = [np.asarray(each) if isinstance(each, Held) else each for each in own.arrays]
        sent = cluster_sync.gather_bytes(self.strategy, pickle.dumps(own._replace(arrays=columns)))
        return joined([pickle.loads(each) for each in sent[:: len(self._here)]], self._name)

    def _warn_of_equal_shares(self, own: Batch) -> None:
        self._compared = True
        if len(set(self._exchange(cluster_sync.checksum_of(own.arrays)))) == 1 and own.arrays:
            warn_once(
                f"All workers have read the same first batch of {self._name}, so each example may "
                "be used once by each of them. Have the function shard its Dataset: "
                "dataset.shard(context.num_input_pipelines, context.input_pipeline_id).",
                about="equal shares",
            )


def _layout_of(batches: Iterable[Batch]) -> int:
    layouts = [[(column.dtype, column.shape) for column in batch.arrays] for batch in batches]
    return zlib.crc32(repr(layouts).encode())


def _padded(column: Any, axis: int, sizes: tuple[int, int]) -> Any:
    shapes = [(*column.shape[:axis], size, *column.shape[axis + 1 :]) for size in sizes]
    if isinstance(column, Held):
        return column.between_zeros(shapes[0], shapes[1], axis)
    blank = b"" if column.dtype == object else 0
    before, after = (np.full(shape, blank, column.dtype) for shape in shapes)
    return np.concatenate([before, column, after], axis)
