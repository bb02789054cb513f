"""Feed a step from a Dataset's iterator, with batches that never leave the graph.

A batch that the program cannot take goes back to the host, which skips it, refuses it, warns of it,
or finds another program for it, as for a batch from any other source.
"""

from __future__ import annotations

import functools
import math
import time
from typing import Any, Iterator, NamedTuple, Sequence

import numpy as np

from tfcompat._common.mode import Mode
from tfcompat._input.ahead import ReadAhead
from tfcompat._input.batch import Batch
from tfcompat._input.stream import Stream
from tfcompat._platform import kernels
from tfcompat._platform.generations import runtime
from tfcompat._platform.runtime_base import ArraySpec, Prefetch
from tfcompat._steps.program import Compiler
from tfcompat._training.feeders import reading
from tfcompat._training.feeders.host import Caller, Calls, Feeder
from tfcompat._training.steps import ModelStep, Traced


class _Ran(NamedTuple):
    """What a loop has done since it was last back in Python."""

    steps: int
    results: list[Any]
    #: The batch that ran last.
    last: Batch


class IteratorFeeder(Feeder):
    """The host takes only the first batch of each call, and the compiled loop reads on."""

    reads_in_graph = True

    def __init__(self, step: ModelStep, stream: Stream) -> None:
        super().__init__(step, stream)
        self._source: Any = stream.source
        self._loops_in_graph, self._trains = runtime.loops(step.strategy), step.mode is Mode.TRAIN
        # A session could not keep an error in the data from cutting an update short.
        self._overlaps = (
            stream.source.may_gather()
            if self._loops_in_graph
            else stream.source.prefetches and not self._trains
        )
        self._source.holds = self._source.is_remote
        self._loop = repr(self._source.element_spec), self._overlaps, self._source.holds

    def calls(self, batches: Iterator[Batch], size: int | None, ahead: ReadAhead) -> Calls:
        self._one_by_one, left = size == 1, size or math.inf
        for first in batches:
            started, steps = time.perf_counter(), 0
            most = min(left, self.stream.room + 1)
            if self._loops_in_graph:  # Otherwise each step is reported as it ends.
                most = min(most, max(self._group_size, self.steps_per_execution))
            is_single = most == 1 or self._is_observed()
            for ran in (
                [_Ran(1, [self.run([first])], first)] if is_single else self._read(first, most)
            ):
                self.stream.count_taken(ran.steps - (not steps), ran.last)
                steps += ran.steps
                if ran.steps:
                    yield ran.steps, ran.results
            self._time_groups_by(steps, started)
            left -= steps
            if not left:
                return

    def _run(self, batches: Sequence[Batch], call: Caller) -> Any:
        traced = self._traced_for(batches[0])
        single = self._one_by_one and traced.program.single()
        if single:
            return self._call(traced, single, batches[0].arrays, call)
        (ran,) = self._read(batches[0], 1)
        return ran.results[0]

    def _read(self, first: Batch, most: float) -> Iterator[_Ran]:
        """Run on a batch and on those after it, at most so many in all."""
        traced, feed = self._traced_for(first), self._source.feed
        self.step.admit(traced, first.arrays)
        program = traced.program
        arrays = program.inputs(first.arrays, np.int32(self.step.count(0, program.draws)))
        with kernels.explained():
            for run in program.run(feed.iterator, most, arrays):
                self.step.count(run.steps, program.draws)
                last = reading.settle(feed, first, run)
                yield _Ran(run.steps, list(map(program.result, run.outputs)), last)

    def _traced_for(self, batch: Batch) -> Traced:
        # On 1.x the test costs little beside a call, and each op counts in the seeds of later ones.
        step, is_sound = self.step, self._source.has_sound_rows and self._loops_in_graph

        def compiler(specs: list[ArraySpec], prefetch: Prefetch | None) -> Compiler:
            rows = (step.replicas, None) if step.can_split(batch) else (1, step.replicas - 1)
            rows = (batch.rows, batch.rows) if step.has_fixed_shapes else rows
            demands = reading.Demands(specs, rows, lambda: step.casts, is_sound)
            described = reading.of(self._source, batch, demands)._replace(
                all=step.mode is Mode.PREDICT,
                overlaps=self._overlaps,
                trains=self._trains,
                prefetch=prefetch if self._overlaps else None,
            )
            return functools.partial(runtime.compile_reading, reading=described)

        return step.traced_for(batch, (self._loop, is_sound), compiler)
