"""Take an embedding's sparse gradient apart, into what each lookup has added to it."""

from __future__ import annotations

from typing import Any

from tfcompat._platform.protocols import Tensor
from tfcompat._platform.tf import tf

_KEEPING_ALL_INDICES = ("Cast", "Identity", "Reshape", "Squeeze")


def lookups(indices: Tensor) -> list[Tensor]:
    """The indices that each lookup was given, in the order in which the gradient has them."""
    if indices.op.type == "ConcatV2":
        return [each for part in indices.op.inputs[:-1] for each in lookups(part)]
    if indices.op.type in ("Cast", "Identity"):
        return lookups(indices.op.inputs[0])
    # A concatenation behind a reshape is the step's own, and makes a single lookup.
    return [indices.op.inputs[0] if indices.op.type in _KEEPING_ALL_INDICES else indices]


def by_lookup(gradient: Any) -> list[Any]:
    """The gradient in parts, one for each of its ``lookups``."""
    sizes = [tf.size(each) for each in lookups(gradient.indices)]
    if not sizes[1:]:
        return [gradient]
    values, indices = (
        tf.split(each, tf.stack(sizes)) for each in (gradient.values, gradient.indices)
    )
    return [tf.IndexedSlices(*part, gradient.dense_shape) for part in zip(values, indices)]


def joined(parts: list[Any]) -> Any:
    """One gradient with the slices of all parts."""
    if not parts[1:]:
        return parts[0]
    values, indices = [each.values for each in parts], [each.indices for each in parts]
    indices = [tf.cast(each, tf.int64) for each in indices]
    return tf.IndexedSlices(tf.concat(values, 0), tf.concat(indices, 0), parts[0].dense_shape)
