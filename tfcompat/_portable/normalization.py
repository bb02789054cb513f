"""Batch norm with one meaning for its moving variance, and no noise in the bias before it."""

from __future__ import annotations

from typing import Any, Callable

from tfcompat._platform import internals
from tfcompat._platform.generations import framework
from tfcompat._platform.meanings import moving_variance
from tfcompat._platform.patching import Classes, Patches, Span
from tfcompat._platform.protocols import NormalizationLayer
from tfcompat._platform.tf import dims, is_tensor, nest, tf
from tfcompat._portable.draws import is_training
from tfcompat._portable.uncovered import warn

patches = Patches(Span.PORTABLE_TRACE)


@patches.wrap(
    "tf.keras.layers.BatchNormalization.call",
    reason="The fused kernel has another variance, and the bias before it would train on noise.",
    classes=Classes.DEFINING_BASE,
)
def _portable_batch_norm(
    call: Callable[..., Any],
    layer: NormalizationLayer,
    inputs: Any,
    training: object = None,
    **kwargs: object,
) -> Any:
    shape = dims(inputs) if is_tensor(inputs) else None
    if shape is None or is_training(training) is not True:
        return call(layer, inputs, training, **kwargs)
    if not layer.trainable:
        if framework.frozen_batch_norm_uses_batch:
            warn(
                "on TensorFlow 1, a frozen BatchNormalization still normalises by the batch. Call "
                "it, or the model around it, with training=False."
            )
        return call(layer, inputs, training, **kwargs)
    axes = [axis % len(shape) for axis in nest.flatten(layer.axis)]
    if not (hasattr(inputs, "numpy") or getattr(layer, "renorm", False)):
        inputs = _with_idle_bias(inputs, axes)
    return moving_variance.without_factor(call, layer, inputs, training, **kwargs)


def _with_idle_bias(inputs: Any, axes: list[int]) -> Any:
    """Stop the gradient of a bias that was just added.

    Batch norm takes off again a bias that was just added, so that its gradient is zero. Computed,
    it is rounding noise instead, which Adam and RMSprop scale up to real steps.
    """
    op = inputs.op
    while op.type == "Identity":
        op = op.inputs[0].op
    if op.type not in ("BiasAdd", "Add", "AddV2"):
        return inputs
    value, bias = op.inputs
    rank, sizes = len(inputs.shape), dims(bias)
    if sizes is None or None in sizes or dims(value) != dims(inputs):
        return inputs
    if op.type == "BiasAdd" and op.get_attr("data_format") == b"NCHW":
        sizes = sizes + [1] * (rank - 2)
    sizes = [1] * (rank - len(sizes)) + sizes
    if any(size != 1 for axis, size in enumerate(sizes) if axis not in axes):
        return inputs
    # Optimizers want a gradient all the same, and on 1.13 they refuse to do without.
    result = value + tf.reshape(tf.stop_gradient(bias) + 0 * bias, sizes)
    internals.copy_mask(inputs, result)
    return result
