"""The update of a table's rows that a batch has looked up more than once."""

from __future__ import annotations

import functools
from typing import Any

from tfcompat._platform.protocols import Optimizer
from tfcompat._platform.tf import tf


def sum_repeated_rows(optimizer: Optimizer) -> None:
    """Have one optimizer of Keras 3 add up a row's gradients first, as Keras 2 does."""
    vars(optimizer)["update_step"] = functools.partial(_update_step, optimizer)


def _update_step(optimizer: Any, gradient: Any, *args: object, **kwargs: object) -> Any:
    if isinstance(gradient, tf.IndexedSlices):
        rows, places = tf.unique(gradient.indices)
        sums = tf.math.unsorted_segment_sum(gradient.values, places, tf.size(rows))
        gradient = tf.IndexedSlices(sums, rows, gradient.dense_shape)
    return type(optimizer).update_step(optimizer, gradient, *args, **kwargs)
