"""Split a batch's rows among the replicas."""

from __future__ import annotations

from typing import Any, NamedTuple, Sequence

import numpy as np

from tfcompat._input import composites
from tfcompat._platform.generations import runtime
from tfcompat._platform.tf import dims, tf


class Split(NamedTuple):
    """A batch in consecutive parts. The first replicas take the remainder."""

    #: Each replica's rows of each tensor.
    shards: list[list[Any]]
    #: Each replica's fraction of the rows.
    shares: list[Any]
    #: Each replica's number of rows, as a vector of int32; ``None`` if the batch stays whole.
    sizes: Any


class Prefetched(NamedTuple):
    """One of a batch's tensors, which has reached the replicas' devices in parts."""

    dtype: Any
    shape: Any
    rows: Any
    #: Each replica's rows; ``None`` for the replicas of other processes.
    parts: list[Any]


def row_count(column: Any) -> Any:
    """The number of rows in one of a batch's tensors, as a scalar of int32."""
    if isinstance(column, Prefetched):
        return column.rows
    if composites.is_ragged(column):
        return column.nrows(tf.int32)
    if composites.is_sparse(column):
        return tf.cast(column.dense_shape[0], tf.int32)
    return tf.shape(column)[0]


def with_unknown_rows(column: Any) -> Any:
    """The column, with its number of rows hidden from the graph."""
    if composites.is_sparse(column):
        rows = tf.compat.v1.placeholder_with_default(column.dense_shape[0], [])
        return composites.sparse_tensor(column.values, column.indices, [rows, *_sizes(column)[1:]])
    if composites.is_ragged(column):  # A program never knows its rows.
        return column
    return tf.compat.v1.placeholder_with_default(column, [None, *column.shape[1:]])


def joined(parts: Sequence[Any]) -> Any:
    """The rows of all parts, in order."""
    if composites.is_sparse(parts[0]):
        return tf.sparse.concat(0, list(parts), expand_nonconcat_dims=True)
    return tf.concat(list(parts), axis=0)


def split(batch: Sequence[Any], count: int) -> Split:
    """Split a flat list of tensors among ``count`` replicas."""
    if count == 1 or not batch:
        return Split([list(map(_whole, batch))], [1.0], None)
    total = (dims(batch[0]) or [None])[0]
    bonus = np.arange(count, dtype="int32")[::-1]
    if total is None:
        total = row_count(batch[0])
        sizes = (total + bonus) // count
        shares = tf.unstack(tf.cast(sizes / total, tf.float32))
    else:
        sizes = (total + bonus) // count
        shares = [tf.constant(size / total, tf.float32) for size in sizes]
    columns = [_parts(column, sizes, count) for column in batch]
    return Split([list(shards) for shards in zip(*columns)], shares, sizes)


def _whole(column: Any) -> Any:
    return joined(column.parts) if isinstance(column, Prefetched) else column


def _parts(column: Any, sizes: object, count: int) -> list[Any]:
    if isinstance(column, Prefetched):
        return column.parts
    if not composites.is_composite(column):
        parts = tf.split(column, sizes, num=count)
        for part in parts:  # Older releases forget the other axes.
            part.set_shape(tf.TensorShape([None]).concatenate(column.shape[1:]))
        return list(parts)
    ends = tf.unstack(tf.cumsum(tf.cast(sizes, tf.int64)), count)
    rows = _sparse_rows if composites.is_sparse(column) else _ragged_rows
    return [rows(column, start, stop) for start, stop in zip([ends[0] * 0, *ends], ends)]


def _ragged_rows(column: Any, start: Any, stop: Any) -> Any:
    if not composites.is_ragged(column):
        return column[start:stop]
    splits = column.row_splits[start : stop + 1]
    values = _ragged_rows(column.values, splits[0], splits[-1])
    return runtime.ragged_tensor(values, splits - splits[0], composites.form_of(column)[0][1])


def _sparse_rows(column: Any, start: Any, stop: Any) -> Any:
    rows, sizes = column.indices[:, 0], _sizes(column)
    chosen = tf.compat.v1.where((rows >= start) & (rows < stop))[:, 0]
    indices = tf.gather(column.indices, chosen) - start * (np.arange(len(sizes)) == 0).astype("i8")
    size = tf.compat.v1.placeholder_with_default(stop - start, [])
    return composites.sparse_tensor(tf.gather(column.values, chosen), indices, [size, *sizes[1:]])


def _sizes(sparse: Any) -> list[Any]:
    known = dims(sparse) or []
    return [sparse.dense_shape[axis] if size is None else size for axis, size in enumerate(known)]
