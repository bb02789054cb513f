"""Decide inside the graph whether a program can take a Dataset's next batch.

One that it cannot take goes back to the host, which skips it, refuses it, warns of it, or finds
another program for it, as for a batch from any other source.
"""

from __future__ import annotations

import functools
from typing import Any, Sequence

from tfcompat._input import composites, rounding
from tfcompat._platform.runtime_base import Spec
from tfcompat._platform.tf import dims, nest, tf


def fits(
    columns: Sequence[Any],
    specs: Sequence[Spec],
    rows: tuple[int, int | None],
    casts: Sequence[tuple[int, Any]],
) -> Any:
    """A scalar: the shapes are the specs', the rows lie within ``rows``, and no cast is risky."""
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


def loosened(specs: Sequence[Spec], element_spec: Any) -> list[Spec]:
    """The specs with only those sizes that hold for all of a Dataset's elements."""
    described = [each for each in nest.flatten(element_spec) if "None" not in type(each).__name__]
    found = []
    for spec, each in zip(specs, described):
        shape: Any = dims(each) if hasattr(each, "shape") else None
        if shape is None and not isinstance(each, tf.TensorSpec):
            shape = [None] * len(spec.shape)
        found.append(Spec(spec.dtype, shape and tuple(shape)))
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
