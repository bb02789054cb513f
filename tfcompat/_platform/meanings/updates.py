"""The update of a table's rows that a batch has looked up more than once."""

from __future__ import annotations

from typing import Any, Callable

from tfcompat._platform.meanings.rules import give
from tfcompat._platform.protocols import Optimizer
from tfcompat._platform.tf import tf


def summed_by_row(gradient: Any) -> Any:
    """Add up the gradients of each row. A dense gradient comes back as it is."""
    if not isinstance(gradient, tf.IndexedSlices):
        return gradient
    rows, places = tf.unique(gradient.indices)
    sums = tf.math.unsorted_segment_sum(gradient.values, places, tf.size(rows))
    return tf.IndexedSlices(sums, rows, gradient.dense_shape)


def sum_repeated_rows(optimizer: Optimizer) -> None:
    """Have one optimizer of Keras 3 add up a row's gradients first, as Keras 2 does."""
    give(optimizer, "update_step", _update_step)


def _update_step(update: Callable[..., Any], optimizer: Any, gradient: Any, *args: object) -> Any:
    return update(optimizer, summed_by_row(gradient), *args)
