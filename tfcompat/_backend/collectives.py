"""Sums across GPUs and workers, within what NCCL and TensorFlow's collective ops can do."""

from __future__ import annotations

from typing import Any, Callable, Sequence

from tfcompat._backend.protocols import Strategy
from tfcompat._backend.tf import is_tensor, tf

#: Takes this replica's values. Gives their sums, and every local replica's copy of those.
Summing = Callable[[Sequence[Any]], "tuple[Sequence[Any], Sequence[Any]]"]


def are_used(strategy: Strategy) -> bool:
    """If not, the strategy copies all values to one device, and adds them there."""
    way = type(getattr(strategy.extended, "_cross_device_ops", None)).__name__
    return tf.distribute.has_strategy() and not way.startswith("ReductionToOneDevice")


def all_sum(values: Sequence[Any], summing: Summing) -> list[Any]:
    """In a replica: each value, summed over the replicas."""
    widened = [_widened(value) for value in values]
    totals = list(values)
    # The values of one call are packed into one tensor, so they must have one dtype.
    for dtype in dict.fromkeys(value.dtype for value in widened):
        places = [at for at, value in enumerate(widened) if value.dtype == dtype]
        sums, copies = summing([widened[at] for at in places])
        # Up to 2.8, a device's op is dropped if its result is unused, and the others wait for ever.
        with tf.control_dependencies(list(filter(is_tensor, copies))):
            for at, total in zip(places, sums):
                is_dense = not isinstance(total, tf.IndexedSlices)
                totals[at] = tf.cast(tf.identity(total), values[at].dtype) if is_dense else total
    return totals


def _widened(value: Any) -> Any:
    """GPUs keep int32 in the host's memory, and have no sums of narrower integers or bfloat16."""
    if isinstance(value, tf.IndexedSlices):
        return value
    if value.dtype.is_integer:
        return tf.cast(value, tf.int64)
    return tf.cast(value, tf.float32) if value.dtype == tf.bfloat16 else value
