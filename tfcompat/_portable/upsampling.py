"""Bilinear ``UpSampling2D`` that samples at the pixels' centres on every release."""

from __future__ import annotations

from typing import Any, Callable

from tfcompat._platform.patching import Patches, Span
from tfcompat._platform.protocols import Tensor
from tfcompat._platform.tf import tf

patches = Patches(Span.PORTABLE)


@patches.wrap(
    "tf.keras.layers.UpSampling2D.call",
    reason="Before 1.15 it samples at the pixels' corners.",
    when="not upsamples_at_centres",
)
def _at_centres(call: Callable[..., Any], layer: Any, inputs: Any) -> Any:
    if layer.interpolation != "bilinear":
        return call(layer, inputs)
    images = inputs
    for axis, times in enumerate(layer.size, 1 if layer.data_format == "channels_last" else 2):
        images = _stretched(images, axis, times)
    images.set_shape(layer.compute_output_shape(inputs.shape))
    return images


def _stretched(images: Tensor, axis: int, times: int) -> Any:
    size = tf.shape(images)[axis]
    centres = (tf.cast(tf.range(size * times), tf.float32) + 0.5) / times - 0.5
    share = tf.cast(tf.reshape(centres - tf.floor(centres), [-1] + [1] * (3 - axis)), images.dtype)
    first = tf.cast(tf.floor(centres), tf.int32)
    before, after = (
        tf.gather(images, tf.clip_by_value(at, 0, size - 1), axis=axis) for at in (first, first + 1)
    )
    return before + (after - before) * share
