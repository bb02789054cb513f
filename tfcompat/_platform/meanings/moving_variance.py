"""The factor n / (n - 1), which Keras 2's fused kernel puts into the moving variance of images."""

from __future__ import annotations

from typing import Any, Callable

from tfcompat._common.state import PerThread
from tfcompat._platform import seeds
from tfcompat._platform.generations import framework
from tfcompat._platform.protocols import Tensor
from tfcompat._platform.tf import dims, nest, tf

#: A loaded layer and ``enable_keras2_behavior`` may both ask for the factor.
_is_added = PerThread(False)


def with_factor(
    call: Callable[..., Any], layer: Any, inputs: Any, training: Any = None, mask: Any = None
) -> Any:
    """Call Keras 3's batch norm, and add the factor where Keras 2 has it."""
    needs_it = training and layer.trainable and _was_fused(layer, inputs)
    if not needs_it or _is_added.get() or seeds.is_portable():
        return call(layer, inputs, training, mask=mask)
    kept = tf.convert_to_tensor(layer.moving_variance.value) * layer.momentum
    with _is_added.set_to(True):
        result = call(layer, inputs, training, mask=mask)
    size = tf.cast(tf.reduce_prod(tf.shape(inputs)) // inputs.shape[layer.axis], kept.dtype)
    added = tf.convert_to_tensor(layer.moving_variance.value) - kept
    layer.moving_variance.assign(kept + added * size / tf.maximum(size - 1, 1))
    return result


def _was_fused(layer: Any, inputs: Tensor) -> bool:
    rank = len(inputs.shape)
    is_plain = not (layer.synchronized or getattr(layer, "renorm", False))
    has_kernel = rank in (4, 5) and layer.axis % rank in (1, rank - 1)
    return is_plain and has_kernel and layer.compute_dtype != "float64"


def without_factor(
    call: Callable[..., Any], layer: Any, inputs: Any, *args: Any, **kwargs: Any
) -> Any:
    """Call batch norm of any Keras, and have it keep the plain variance."""
    shape = dims(inputs) or [None]
    axes = [0, *(axis % len(shape) for axis in nest.flatten(layer.axis))]
    several = any(size not in (None, 1) for at, size in enumerate(shape) if at not in axes)
    with framework.with_plain_variance(layer, several):
        return call(layer, inputs, *args, **kwargs)
