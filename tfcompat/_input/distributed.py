"""Read a dataset that the user has distributed, of which each worker reads only its share.

A step is traced for whole batches, so the replicas' batches are joined into one, and the step
splits it again.
"""

from __future__ import annotations

import contextlib
import itertools
import pickle
import zlib
from typing import Iterable, Sequence

import numpy as np

from tfcompat._common.notices import warn_once
from tfcompat._devices import strategies
from tfcompat._errors import InputError
from tfcompat._input import cluster_sync, composites, private
from tfcompat._input.ahead import ReadAhead
from tfcompat._input.base import Batches, Source
from tfcompat._input.batch import NO_ROWS, Batch
from tfcompat._input.datasets import Dataset
from tfcompat._platform.generations import runtime
from tfcompat._platform.protocols import Strategy
from tfcompat._platform.seeds import Pass

#: The number of rows of a worker whose share has ended.
_ENDED = -1
#: In one exchange, workers compare the shapes of so many batches.
_COMPARED_AT_ONCE = 64


def source_of(x: object, name: str) -> Source:
    """The Dataset of whole batches, where reading that costs no more."""
    strategy, whole, shards = private.parts_of(x)
    spans = runtime.spans_workers(strategy)
    if whole is not None and (not spans or private.is_sharded_by_batch(whole)):
        return Dataset(whole, None, name)
    sources = [(Dataset(dataset, None, name), replicas) for dataset, replicas in shards]
    own = sources[0][0] if [count for _, count in sources] == [1] else Joined(sources, name)
    return Shared(own, strategy, name) if spans else own


class Joined(Source):
    """A batch for each replica of this process, as one batch."""

    def __init__(self, shards: Sequence[tuple[Source, int]], name: str) -> None:
        self._shards, self._name = shards, name
        self.endless = any(source.endless for source, _ in shards)
        steps = [-(-source.steps // count) for source, count in shards if source.steps is not None]
        self.steps = max(steps) if len(steps) == len(shards) else None

    def may_gather(self) -> bool:
        return all(source.may_gather() for source, _ in self._shards)

    def batches(self, this_pass: Pass) -> Batches:
        with contextlib.ExitStack() as stack:
            passes = [
                (stack.enter_context(contextlib.closing(source.batches(this_pass))), count)
                for source, count in self._shards
            ]
            while True:
                parts = [part for each, count in passes for part in itertools.islice(each, count)]
                if not parts:
                    return
                yield _joined(parts, self._name)


class Shared(Source):
    """This worker's share, in step with the other workers. A pass ends when all shares have."""

    same_on_all_workers = False

    def __init__(self, own: Source, strategy: Strategy, name: str) -> None:
        self._own, self._strategy, self._name = own, strategy, name
        self.endless = own.endless
        self._here = runtime.replicas_here(strategy)
        self._compared = False

    def may_gather(self) -> bool:
        return self._own.may_gather()

    def batches(self, this_pass: Pass) -> Batches:
        most = _COMPARED_AT_ONCE if self.may_gather() else 1
        with contextlib.closing(self._own.batches(this_pass)) as batches:
            coming = ReadAhead(batches, wanted=False)
            while True:
                coming.load(most)
                with strategies.scope(self._strategy):
                    seen = self._exchange(len(coming.waiting), _layout_of(coming.waiting))
                count = min(count for count, _ in seen)
                is_alike = count > 0 and len(set(seen)) == 1
                for _ in range(max(1, count)):
                    own = next(coming, None)
                    with strategies.scope(self._strategy):
                        whole = self._whole(own, is_alike)
                    if whole is None:
                        return
                    yield whole

    def completed(self, batch: Batch) -> Batch:
        replicas = self._strategy.num_replicas_in_sync
        if batch.rows % replicas:  # It has no blanks.
            return batch
        each = batch.rows // replicas
        return self._gathered(batch.take(slice(each * self._here.start, each * self._here.stop)))

    def checksum(self, batch: Batch) -> int:
        return zlib.crc32(repr(self._exchange(super().checksum(batch), 0)).encode())

    def _exchange(self, one: int, other: int) -> list[tuple[int, ...]]:
        return cluster_sync.exchange(self._strategy, one, other)[:: len(self._here)]

    def _whole(self, own: Batch | None, is_alike: bool) -> Batch | None:
        """``is_alike``: all workers are known to have a batch of this one's shapes."""
        # Rows travel only where the shares differ in size, which is mostly at their ends.
        rows = _ENDED if own is None else own.rows if own.arrays else 0
        own = own or NO_ROWS
        workers = self._strategy.num_replicas_in_sync // len(self._here)
        seen = [(rows, 0)] * workers if is_alike else self._exchange(rows, _layout_of([own]))
        if all(count == _ENDED for count, _ in seen):
            return None
        if not self._compared:
            self._warn_of_equal_shares(own)
        is_even = len(set(seen)) == 1 and rows > 0 and rows % len(self._here) == 0
        is_dense = not any(map(composites.is_composite, own.arrays))
        if is_even and is_dense and self.runs_on is self._strategy:
            return self._among_blanks(own, workers)
        return self._gathered(own)

    def _gathered(self, own: Batch) -> Batch:
        sent = cluster_sync.gather_bytes(self._strategy, pickle.dumps(own))
        return _joined([pickle.loads(each) for each in sent[:: len(self._here)]], self._name)

    def _among_blanks(self, own: Batch, count: int) -> Batch:
        # This worker's replicas take only their own rows, so the others need not be here.
        start, columns = own.rows * (self._here.start // len(self._here)), []
        for column in own.arrays:
            shape = (own.rows * count, *column.shape[1:])
            columns.append(
                np.full(shape, b"", object)
                if column.dtype == object
                else np.zeros(shape, column.dtype)
            )
            columns[-1][start : start + own.rows] = column
        return Batch(own.structure, columns)

    def _warn_of_equal_shares(self, own: Batch) -> None:
        self._compared = True
        if len(set(self._exchange(cluster_sync.checksum_of(own.arrays), 0))) == 1 and own.arrays:
            warn_once(
                f"All workers have read the same first batch of {self._name}, so each example may "
                "be used once by each of them. Have the function shard its Dataset: "
                "dataset.shard(context.num_input_pipelines, context.input_pipeline_id).",
                about="equal shares",
            )


def _layout_of(batches: Iterable[Batch]) -> int:
    layouts = [[(column.dtype, column.shape) for column in batch.arrays] for batch in batches]
    return zlib.crc32(repr(layouts).encode())


def _joined(parts: Sequence[Batch], name: str) -> Batch:
    parts = [part for part in parts if part.arrays]
    if len(parts) < 2:
        return parts[0] if parts else NO_ROWS
    columns = list(zip(*(part.arrays for part in parts)))
    for column in columns:
        shapes = {each.shape[1:] for each in column}
        if len(shapes) > 1 and not composites.is_sparse(column[0]):
            raise InputError(
                f"In one step, the replicas' batches of {name} have examples of the shapes "
                f"{sorted(shapes)}, so they make no single batch. Pad them to one fixed length, "
                "or keep them ragged."
            )
    return Batch(parts[0].structure, [composites.joined(column) for column in columns])
