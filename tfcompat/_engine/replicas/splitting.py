"""Split a batch's rows among the replicas."""

from __future__ import annotations

from typing import Any, NamedTuple, Sequence

import numpy as np

from tfcompat._backend.tf import dims, tf


class Split(NamedTuple):
    """A batch in consecutive parts. The first replicas take the remainder."""

    #: Each replica's rows of each tensor.
    shards: list[list[Any]]
    #: Each replica's fraction of the rows.
    shares: list[Any]
    #: Each replica's number of rows, as a vector of int32; ``None`` if the batch stays whole.
    sizes: Any


def row_count(column: Any) -> Any:
    """The number of rows in one of a batch's tensors, as a scalar of int32."""
    return tf.shape(column)[0]


def split(batch: Sequence[Any], count: int) -> Split:
    """Split a flat list of tensors among ``count`` replicas."""
    if count == 1 or not batch:
        return Split([list(batch)], [1.0], None)
    total = (dims(batch[0]) or [None])[0]
    bonus = np.arange(count, dtype="int32")[::-1]
    if total is None:
        total = row_count(batch[0])
        sizes = (total + bonus) // count
        shares = tf.unstack(tf.cast(sizes / total, tf.float32))
    else:
        sizes = (total + bonus) // count
        shares = [tf.constant(size / total, tf.float32) for size in sizes]
    columns = [tf.split(column, sizes, num=count) for column in batch]
    for column, shards in zip(batch, columns):
        for shard in shards:  # Older releases forget the other axes.
            shard.set_shape(tf.TensorShape([None]).concatenate(column.shape[1:]))
    return Split([list(shards) for shards in zip(*columns)], shares, sizes)
