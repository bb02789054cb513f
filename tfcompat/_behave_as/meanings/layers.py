"""Have layers treat masks and pixels as an earlier release did."""

from __future__ import annotations

from typing import Any, Callable

from tfcompat._behave_as.meanings.private import tf, v1
from tfcompat._platform.patching import Classes, Patches, Span

patches = Patches(Span.BEHAVE_AS)


@patches.wrap(
    "tf.keras.layers.BatchNormalization.call",
    classes=Classes.DEFINING_BASE,
    undoes="batch-norm-masks",
)
def _normalize_masked_steps_too(
    call: Callable[..., Any],
    layer: object,
    inputs: object,
    training: object = None,
    mask: object = None,
) -> Any:
    return call(layer, inputs, training)


@patches.wrap(
    "tf.keras.layers.MultiHeadAttention._compute_attention_mask", undoes="attention-masks"
)
def _attend_to_masked_steps_too(
    compute: Callable[..., Any],
    layer: object,
    query: Any,
    value: Any,
    key: Any = None,
    **options: object,
) -> Any:
    return compute(layer, tf.identity(query), tf.identity(value), None, **options)


@patches.wrap("tf.keras.layers.MultiHeadAttention.__init__", undoes="attention-masks")
@patches.wrap("tf.keras.layers.ReLU.__init__", undoes="relu-masks")
def _drop_masks(make: Callable[..., None], layer: Any, *args: object, **kwargs: object) -> None:
    make(layer, *args, **kwargs)
    layer.supports_masking = False


@patches.wrap("tf.keras.layers.Softmax.call", undoes="softmax-masks")
def _softmax_over_masked_steps_too(
    call: Callable[..., Any], layer: object, inputs: object, mask: object = None
) -> Any:
    """A mask that the caller passes, as ``MultiHeadAttention`` does, is still heeded."""
    return call(layer, inputs, None if mask is getattr(inputs, "_keras_mask", None) else mask)


@patches.wrap("tf.keras.layers.UpSampling2D.call", undoes="upsampling-centres")
def _upsample_at_corners(call: Callable[..., Any], layer: Any, inputs: Any) -> Any:
    if layer.interpolation != "bilinear":
        return call(layer, inputs)
    is_first = layer.data_format == "channels_first"
    images = tf.transpose(inputs, [0, 2, 3, 1]) if is_first else inputs
    resized = v1.image.resize_bilinear(images, tf.shape(images)[1:3] * layer.size)
    resized = tf.transpose(resized, [0, 3, 1, 2]) if is_first else resized
    resized.set_shape(layer.compute_output_shape(inputs.shape))
    return resized


@patches.replace(
    "tensorflow.python.ops.nn_impl:moments", "tf.compat.v1.nn.moments", undoes="moments"
)
def _moments_without_correction(
    x: Any,
    axes: Any,
    shift: object = None,
    name: str | None = None,
    keep_dims: bool | None = None,
    keepdims: bool | None = None,
) -> tuple[Any, Any]:
    with v1.name_scope(name, "moments", [x, axes]):
        x = tf.convert_to_tensor(x)
        wide = tf.cast(x, tf.float32) if x.dtype == tf.float16 else x
        mean = tf.reduce_mean(wide, axes, True, "mean")
        squares = tf.math.squared_difference(wide, tf.stop_gradient(mean))
        both = [mean, tf.reduce_mean(squares, axes, True, "variance")]
        both = both if keep_dims or keepdims else [tf.squeeze(each, axes) for each in both]
        return tf.cast(both[0], x.dtype), tf.cast(both[1], x.dtype)
