"""Say which of a Dataset's batches a compiled loop can take, and take back those that it cannot."""

from __future__ import annotations

import functools
from typing import Any, Callable, NamedTuple, Sequence

from tfcompat._input import composites, rounding
from tfcompat._input.base import Feed, Source
from tfcompat._input.batch import Batch
from tfcompat._platform.runtime_base import ArraySpec, Reading, Run
from tfcompat._platform.tf import dims, flatten, nest, tf


class Demands(NamedTuple):
    """What a program asks of a batch."""

    specs: Sequence[ArraySpec]
    #: The fewest rows, and the most.
    rows: tuple[int, int | None]
    #: Once its step is traced, gives the position of each column that is cast, with the new dtype.
    casts: Callable[[], Sequence[tuple[int, Any]]] = tuple
    #: Each batch is known to have rows, and as many in each column, so that needs no test.
    has_sound_rows: bool = False


def of(source: Source, like: Batch, demands: Demands) -> Reading:
    """Describe how a loop reads the source's batches, each after the step before it."""

    def read(element: object) -> tuple[list[Any], Any]:
        columns = flatten(element)[1]
        return composites.pieces(columns), _fits(columns, demands)

    forms = [composites.form_of(column) for column in like.arrays]
    given = composites.piece_specs(forms, _loosened(demands.specs, source.element_spec))
    return Reading(source.element_spec, read, given, holds=source.holds)


def settle(feed: Feed, first: Batch, run: Run) -> Batch:
    """Tell the feed why a loop has stopped. Gives the batch that was read last."""
    last = first
    if run.last:
        forms = [composites.form_of(column) for column in first.arrays]
        last = Batch(first.structure, composites.from_pieces(forms, run.last))
    if run.refused:
        feed.returned.append(last)
    feed.ended = run.ended
    return last


def _fits(columns: Sequence[Any], demands: Demands) -> Any:
    """Test in the graph that the shapes and the number of rows fit, and that no cast is risky."""
    conditions, counts = [], []
    for column, spec in zip(columns, demands.specs):
        known: Any = dims(column)
        if known is None:
            conditions.append(tf.equal(tf.rank(column), len(spec.shape)))
        for axis, size in enumerate(spec.shape):
            is_open = known is None or known[axis] is None
            if axis == 0:
                counts.append(_size(column, 0) if is_open else known[0])
            elif is_open and size is not None:
                conditions.append(tf.equal(_size(column, axis), size))
    count, (fewest, most) = counts[0], demands.rows
    if not demands.has_sound_rows:
        conditions += [tf.equal(count, other) for other in counts[1:]]
    if not demands.has_sound_rows or fewest > 1:
        conditions.append(count >= fewest)
    if most is not None:
        conditions.append(count <= most)
    for index, dtype in demands.casts():
        conditions += _is_safe(composites.values_of(columns[index]), dtype)
    return tf.convert_to_tensor(functools.reduce(tf.logical_and, conditions or [True]))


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
