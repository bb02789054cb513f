"""Give each worker of a cluster the results of all replicas."""

from __future__ import annotations

from typing import Any, Sequence

from tfcompat._errors import InputError
from tfcompat._input import composites
from tfcompat._input.workers import stacked
from tfcompat._platform.collectives import wire_dtype
from tfcompat._platform.tf import dims, tf


def gather(leaves: Sequence[Any], index: int, size: int) -> list[list[Any]]:
    """In replica ``index``: the value of each leaf on all ``size`` replicas."""
    columns = []
    for leaf in leaves:
        if composites.is_composite(leaf):
            raise InputError(
                "Ragged and sparse results cannot travel between workers. Return dense tensors."
            )
        if leaf.dtype == tf.string:
            raise InputError("Strings cannot travel between workers. Return numbers from the step.")
        value = tf.cast(leaf, wire_dtype(leaf.dtype))
        if dims(leaf) == []:
            parts = tf.unstack(stacked(value, index, size), size)
        else:
            rows = stacked(tf.shape(value)[0], index, size)
            shape = tf.concat([[tf.reduce_max(rows) - rows[index]], tf.shape(value)[1:]], 0)
            padded = stacked(tf.concat([value, tf.zeros(shape, value.dtype)], 0), index, size)
            parts = [padded[each, : rows[each]] for each in range(size)]
        columns.append([tf.cast(part, leaf.dtype) for part in parts])
    return columns
