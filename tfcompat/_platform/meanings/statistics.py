"""What layers compute over all rows: batch norm's statistics, and activity regularisers."""

from __future__ import annotations

from typing import Any, Callable

from tfcompat._common.state import temporarily
from tfcompat._platform.internals import mask_of
from tfcompat._platform.meanings.rules import named, of_saved_layers, patches, wanted
from tfcompat._platform.protocols import Layer, Tensor
from tfcompat._platform.tf import dims, has, tf


@patches.wrap(
    "tf.keras.layers.BatchNormalization.call",
    reason="Before 2.12 its statistics count the padding.",
    when="not batch_norm_heeds_masks",
)
def _unmasked_statistics(call: Callable[..., Any], layer: Layer, *args: Any, **kwargs: Any) -> Any:
    given = named(call, *args, **kwargs)
    inputs = given.pop("inputs")
    mask, heeds = mask_of(inputs), wanted(layer).batch_norm_heeds_masks
    if not heeds:
        given.pop("mask", None)
    if mask is None or not heeds or has.batch_norm_heeds_masks:
        return call(layer, inputs, **given)

    def moments(x: Any, axes: list[int], keep_dims: bool) -> Any:
        weights = tf.cast(mask, x.dtype)[..., None]
        return tf.compat.v1.nn.weighted_moments(x, axes, weights, keep_dims=keep_dims)

    with temporarily(layer, _moments=moments):
        return call(layer, inputs, **given)


@of_saved_layers.wrap(
    "tf.keras.layers.GroupNormalization.call",
    reason="Keras 2 takes a mask for weights of the features, and Keras 3 passes over it.",
    when="keras3",
)
def _groups_without_mask(call: Callable[..., Any], layer: Layer, inputs: Any, **kwargs: Any) -> Any:
    return call(layer, inputs, **({} if wanted(layer).keras3 else kwargs))


class _Penalty:
    """A regulariser times a power of the number of rows."""

    def __init__(self, regulariser: Callable[[Tensor], Any], power: int) -> None:
        self._regulariser, self._power = regulariser, power

    def __call__(self, output: Tensor) -> Any:
        total = self._regulariser(output)
        if not (self._power and dims(output)):
            return total
        rows = tf.cast(tf.maximum(tf.shape(output)[0], 1), total.dtype)
        return total * rows if self._power > 0 else total / rows


@patches.wrap(
    "tf.keras.layers.Layer.__call__",
    reason="An activity regulariser would not be divided by the number of rows.",
    when="not activity_by_rows",
    link="https://github.com/keras-team/keras/issues/22018",
)
def _activity_by_rows(call: Callable[..., Any], layer: Layer, *args: Any, **kwargs: Any) -> Any:
    name = "activity_regularizer" if has.keras3 else "_activity_regularizer"
    penalty = vars(layer).get(name)
    if penalty is None or isinstance(penalty, _Penalty):
        return call(layer, *args, **kwargs)
    power = has.activity_by_rows - wanted(layer).activity_by_rows
    with temporarily(layer, **{name: _Penalty(penalty, power)}):
        return call(layer, *args, **kwargs)
