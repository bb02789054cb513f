"""Sums across replicas, within what NCCL, TensorFlow's collective ops and TPUs can do."""

from __future__ import annotations

import contextlib
import itertools
from typing import Any, Callable, ContextManager, Sequence

from tfcompat._common.state import Part, state, temporarily
from tfcompat._platform.protocols import Strategy, Tensor
from tfcompat._platform.tf import is_tensor, tf

#: Takes this replica's values. Gives their sums, and every local replica's copy of those.
Summing = Callable[[Sequence[Any]], "tuple[Sequence[Any], Sequence[Any]]"]
#: A TPU adds wide integers in digits of this base, whose sums fit in int32.
_BASE, _DIGITS = 1 << 16, 4


class _Keys(Part):
    outlives_reset = True  # TensorFlow remembers them.

    def __init__(self) -> None:
        self.bases = itertools.count(1 << 20, 16)


def are_used(strategy: Strategy) -> bool:
    """Whether the devices sum among themselves. If not, all values are copied to one of them."""
    way = type(getattr(strategy.extended, "_cross_device_ops", None)).__name__
    return tf.distribute.has_strategy() and not way.startswith("ReductionToOneDevice")


def give_own_keys(strategy: Strategy) -> None:
    """Keep a ``MirroredStrategy``'s collective ops apart from those of any other.

    TensorFlow numbers them alike in all strategies, and then demands that their shapes agree.
    """
    extended = strategy.extended
    make = getattr(extended, "_make_collective_ops_with_fallbacks", None)
    if make and hasattr(extended, "_collective_ops") and not extended._collective_key_base:
        extended._collective_key_base = next(state.of(_Keys).bases)
        shared, extended._collective_ops = extended._collective_ops, make()
        if extended._cross_device_ops is shared:
            extended._cross_device_ops = extended._collective_ops


def wire_dtype(dtype: Any, on_tpu: bool = False) -> Any:
    """Give the dtype in which values travel between devices. It holds all of them.

    No device adds all types, GPUs keep int32 in the host's memory, and TPUs cannot add int64.
    """
    dtype = dtype.base_dtype
    if dtype.is_floating:
        return dtype if dtype.size >= 4 else tf.float32
    if not (dtype.is_integer or dtype.is_bool):
        return dtype
    return tf.int32 if on_tpu and not _goes_in_digits(dtype, on_tpu) else tf.int64


def has_one_shape(value: Any) -> bool:
    """Whether a value has the same shape in every step."""
    return is_tensor(value) and value.shape.is_fully_defined()


def summing_with(strategy: Strategy, way: object | None) -> ContextManager[None]:
    """Have the strategy sum in another way inside a ``with``, or in its own for ``None``."""
    if way is None:
        return contextlib.nullcontext()
    return temporarily(strategy.extended, _cross_device_ops=way)


def all_sum(values: Sequence[Any], summing: Summing, on_tpu: bool) -> list[Any]:
    """In a replica: each value, summed over the replicas."""
    sent = [_summable(value, on_tpu) for value in values]
    # The values of one call are packed into one tensor, and go one way.
    kinds = [(value.dtype, has_one_shape(value)) for value in sent]
    totals = list(values)
    for kind in dict.fromkeys(kinds):
        places = [at for at, each in enumerate(kinds) if each == kind]
        sums, copies = summing([sent[at] for at in places])
        # Up to 2.8, a device's op is dropped if its result is unused, and the others wait for ever.
        with tf.control_dependencies(list(filter(is_tensor, copies))):
            for at, total in zip(places, sums):
                totals[at] = _restored(total, values[at].dtype.base_dtype, on_tpu)
    return totals


def _summable(value: Any, on_tpu: bool) -> Any:
    if isinstance(value, tf.IndexedSlices):
        return value
    if _goes_in_digits(value.dtype, on_tpu):
        wide = tf.cast(value, tf.int64)
        return tf.cast(tf.stack([wide // _BASE**at % _BASE for at in range(_DIGITS)]), tf.int32)
    return tf.cast(value, wire_dtype(value.dtype, on_tpu))


def _restored(total: Tensor, dtype: object, on_tpu: bool) -> Any:
    if isinstance(total, tf.IndexedSlices):
        return total
    if _goes_in_digits(dtype, on_tpu):  # The product wraps around, which brings the sign back.
        digits = tf.unstack(tf.cast(total, tf.int64), _DIGITS)
        total = tf.add_n([digit * _BASE**at for at, digit in enumerate(digits)])
    return tf.cast(tf.identity(total), dtype)


def _goes_in_digits(dtype: Any, on_tpu: bool) -> bool:
    return bool(on_tpu and dtype.is_integer and dtype.max > tf.int32.max)
