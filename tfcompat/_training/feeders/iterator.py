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
from tfcompat._input import composites, rounding
from tfcompat._input.ahead import ReadAhead
from tfcompat._input.batch import Batch
from tfcompat._input.stream import Stream
from tfcompat._platform import kernels
from tfcompat._platform.generations import runtime
from tfcompat._platform.runtime_base import ArraySpec, Reading
from tfcompat._platform.tf import dims, flatten, nest, tf
from tfcompat._steps.program import Compiler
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

    def __init__(self, step: ModelStep, stream: Stream) -> None:
        super().__init__(step, stream)
        self._source: Any = stream.source
        #: Never in training, where an error in the data would cut an update short.
        self._overlaps = stream.source.prefetches and step.mode is not Mode.TRAIN
        self._loop = repr(stream.element_spec), self._overlaps
        self._loops_in_graph = runtime.loops(step.strategy)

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
            self._fit_groups_to(steps, started)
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
                last = first
                if run.last:
                    forms = [composites.form_of(column) for column in first.arrays]
                    last = Batch(first.structure, composites.from_pieces(forms, run.last))
                if run.refused:
                    feed.returned.append(last)
                feed.ended = run.ended
                yield _Ran(run.steps, list(map(program.result, run.outputs)), last)

    def _traced_for(self, batch: Batch) -> Traced:
        return self.step.traced_for(batch, self._loop, lambda specs: self._compiler(batch, specs))

    def _compiler(self, batch: Batch, specs: list[ArraySpec]) -> Compiler:
        step, element_spec = self.step, self._source.element_spec
        rows = (step.replicas, None) if step.can_split(batch) else (1, step.replicas - 1)

        def read(element: object) -> tuple[list[Any], Any]:
            columns = flatten(element)[1]
            return composites.pieces(columns), _fits(columns, specs, rows, step.casts)

        forms = [composites.form_of(column) for column in batch.arrays]
        given = composites.piece_specs(forms, _loosened(specs, element_spec))
        reading = Reading(element_spec, read, given, step.mode is Mode.PREDICT, self._overlaps)
        return functools.partial(runtime.compile_reading, reading=reading)


def _fits(
    columns: Sequence[Any],
    specs: Sequence[ArraySpec],
    rows: tuple[int, int | None],
    casts: Sequence[tuple[int, Any]],
) -> Any:
    """Test in the graph that the shapes and the number of rows fit, and that no cast is risky."""
    conditions, counts = [], []
    for column, spec in zip(columns, specs):
        known: Any = dims(column)
        if known is None:
            conditions.append(tf.equal(tf.rank(column), len(spec.shape)))
        for axis, size in enumerate(spec.shape):
            is_open = known is None or known[axis] is None
            if axis == 0:
                counts.append(_size(column, 0) if is_open else known[0])
            elif is_open and size is not None:
                conditions.append(tf.equal(_size(column, axis), size))
    count, (fewest, most) = counts[0], rows
    conditions += [tf.equal(count, other) for other in counts[1:]]
    conditions += [count >= fewest, *([] if most is None else [count <= most])]
    for index, dtype in casts:
        conditions += _is_safe(composites.values_of(columns[index]), dtype)
    return tf.convert_to_tensor(functools.reduce(tf.logical_and, conditions))


def _loosened(specs: Sequence[ArraySpec], element_spec: object) -> list[ArraySpec]:
    """Keep only those sizes of the specs that hold for all of a Dataset's elements."""
    described = [each for each in nest.flatten(element_spec) if "None" not in type(each).__name__]
    found = []
    for spec, each in zip(specs, described):
        shape: Any = dims(each) if hasattr(each, "shape") else None
        if shape is None and not isinstance(each, tf.TensorSpec):
            shape = [None] * len(spec.shape)
        found.append(ArraySpec(spec.dtype, shape and tuple(shape)))
    return found


def _size(column: Any, axis: int) -> Any:
    if composites.is_sparse(column):
        return tf.cast(column.dense_shape[axis], tf.int32)
    if composites.is_ragged(column):
        return _size(column.values, axis - 1) if axis else column.nrows(tf.int32)
    shape = tf.shape(column)
    return (shape if dims(column) else tf.concat([shape, [-1] * (axis + 1)], 0))[axis]


def _is_safe(values: Any, dtype: Any) -> list[Any]:
    bounds = rounding.safe_range(values.dtype.as_numpy_dtype, dtype)
    if bounds is None:
        return []
    if values.dtype not in (tf.int32, tf.int64, tf.float32, tf.float64):
        values = tf.cast(values, tf.float64)
    lowest, highest = (tf.cast(end(values), tf.float64) for end in (tf.reduce_min, tf.reduce_max))
    return [lowest > float(bounds[0]), highest < float(bounds[1])]
