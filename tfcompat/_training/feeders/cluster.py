"""Feed a step in step with the other workers of a cluster.

Before each call, one exchange makes sure that all workers have read the same batches for it. A
worker that ran a step without the others would wait for them for ever.
"""

from __future__ import annotations

import math
import time
import zlib
from typing import Any, Iterator, Sequence

from tfcompat._common.mode import Mode
from tfcompat._input import cluster_sync
from tfcompat._input.ahead import ReadAhead
from tfcompat._input.batch import Batch
from tfcompat._input.stream import Stream
from tfcompat._platform.generations import runtime
from tfcompat._platform.runtime_base import ArraySpec, FlatFunction, Looping
from tfcompat._platform.tf import flatten, tf
from tfcompat._steps.replicas.trace import one_trace_at_a_time
from tfcompat._training.feeders import reading
from tfcompat._training.feeders.host import Caller, Calls, Feeder, StackingFeeder, directly
from tfcompat._training.steps import ModelStep, Traced


class ClusterFeeder(Feeder):
    """Runs one batch in each call."""

    def end_pass(self) -> None:
        """Make sure that no other worker has batches left."""
        cluster_sync.require_same_batch(self.step.strategy, [])

    def _run(self, batches: Sequence[Batch], call: Caller) -> Any:
        source = self.stream.source
        self._compare(batches if source.same_on_all_workers else [])
        if self._traced_for(batches[0]).runs_whole:
            batches = list(map(source.completed, batches))
        return super()._run(batches, call)

    def _compare(self, batches: Sequence[Batch]) -> None:
        if batches:
            cluster_sync.require_same_batch(self.step.strategy, _telling(batches[0]))


class ClusterStackingFeeder(ClusterFeeder, StackingFeeder):
    """Runs many batches in each call. Their number is the least that any worker has asked for."""

    _takes_what_is_loaded = False

    def __init__(self, step: ModelStep, stream: Stream) -> None:
        super().__init__(step, stream)
        self._wish, self._may_gather = 1, stream.source.may_gather()

    def _stack_height(self, batch: Batch) -> int:
        return super()._stack_height(batch) if self._may_gather else 1

    def _resize_groups(self, size: int) -> None:
        self._wish = size

    def _compare(self, batches: Sequence[Batch]) -> None:
        checksums = [cluster_sync.checksum_of(_telling(batch)) for batch in batches]
        self._agree_on(sum(batch.rows for batch in batches), checksums)

    def _agree_on(self, rows: int, contents: object) -> None:
        checksum = zlib.crc32(repr(contents).encode())
        strategy = self.step.strategy
        self._group_size = cluster_sync.require_same_rows(strategy, rows, checksum, self._wish)

    def _call(
        self,
        traced: Traced,
        run: FlatFunction,
        columns: Sequence[Any],
        call: Caller,
        stacked: int = 0,
    ) -> Any:
        if stacked <= 1 or traced.program.exchanges_one_shape():
            return super()._call(traced, run, columns, call, stacked)
        return self._call_for_each(traced, columns, call, stacked)[-1]

    def _call_for_each(
        self, traced: Traced, columns: Sequence[Any], call: Caller, stacked: int
    ) -> list[Any]:
        singles = ([each[at : at + 1] for each in columns] for at in range(stacked))
        return [self._call(traced, traced.program.run, each, call, 1) for each in singles]


class ClusterIteratorFeeder(ClusterStackingFeeder):
    """Has a compiled loop stack a Dataset's batches, whose values never reach Python."""

    reads_in_graph = True

    def __init__(self, step: ModelStep, stream: Stream) -> None:
        super().__init__(step, stream)
        self._source: Any = self._dataset_of(stream)
        self._source.holds = True

    def calls(self, batches: Iterator[Batch], size: int | None, ahead: ReadAhead) -> Calls:
        left = size or math.inf
        for first in batches:
            started = time.perf_counter()
            stacks = self._stacked(
                first, min(left, self.stream.room + 1, self._stack_height(first))
            )
            traced, steps = self._traced_for(first), len(stacks[0])
            if self.step.mode is Mode.PREDICT:
                results = self._call_for_each(traced, stacks, directly, steps)
            else:
                results = [self._call(traced, traced.program.run, stacks, directly, steps)]
            self._time_groups_by(steps, started)
            yield steps, results
            left -= steps
            if not left:
                return

    def _dataset_of(self, stream: Any) -> Any:
        return stream.source

    def _stacked(self, first: Batch, most: float) -> list[Any]:
        """Stack the columns of a batch and those after it, as many as on the other workers."""
        stacks, last = self._gather(first, most)
        self.stream.count_taken(stacks.rows - 1, last)
        fingerprints = [column.fingerprint() for column in _telling(stacks)]
        self._agree_on(stacks.rows * first.rows, [stacks.rows, fingerprints])
        return stacks.arrays

    def _gather(self, first: Batch, most: float) -> tuple[Batch, Batch]:
        """Read on after a batch. Gives the stacks, and the batch that was read last."""
        feed = self._source.feed
        (run,) = self._gathering(first).run(feed.iterator, most, first.arrays)
        return Batch(first.structure, run.outputs[0]), reading.settle(feed, first, run)

    def _traced_for(self, batch: Batch) -> Traced:
        return self._traced_for_stacks(batch)

    def _gathering(self, batch: Batch) -> Looping:
        """Find or trace the loop that stacks the batches of this one's shape."""
        specs = [ArraySpec(tf.as_dtype(each.dtype), each.shape) for each in batch.arrays]

        def trace() -> Looping:
            demands = reading.Demands(specs, (batch.rows, batch.rows))
            return runtime.compile_gathering(specs, reading.of(self._source, batch, demands))

        programs = self.step.memory.programs
        key = ClusterIteratorFeeder, repr(self._source.element_spec), tuple(specs)
        with one_trace_at_a_time():
            return programs.unchecked(key) or programs.replace(key, self.step.model, trace)


class ClusterShareFeeder(ClusterIteratorFeeder):
    """Does the same where each worker reads only its own share of the rows."""

    def _dataset_of(self, stream: Any) -> Any:
        return stream.source.own

    def _stacked(self, first: Batch, most: float) -> list[Any]:
        shared: Any = self.stream.source
        if self._traced_for(first).runs_whole:
            return [column[None] for column in shared.completed(first).arrays]
        stacks = self._gather(shared.leading, most)[0] if shared.leading and most > 1 else None
        seen = cluster_sync.exchange(self.step.strategy, stacks.rows if stacks else 1, self._wish)
        steps, self._group_size = map(min, zip(*seen))
        if stacks is None:
            return [column[None] for column in first.arrays]
        # Another worker's share has ended sooner, or has come to a batch of another shape.
        self._source.feed.returned += map(stacks.take, reversed(range(steps, stacks.rows)))
        wholes = shared.among_blanks(stacks.take(slice(steps)), axis=1)
        self.stream.count_taken(steps - 1, wholes.take(-1))
        return wholes.arrays


def _telling(batch: Batch) -> list[Any]:
    """The columns that tell the examples: the targets, since ``x`` may have been augmented."""
    x, y, _ = batch.parts()
    return flatten(x if y is None else y)[1]
