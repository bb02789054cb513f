"""The masks of layers that merge tensors, or that only scale one."""

from __future__ import annotations

import functools
from typing import Any, Callable, Sequence

from tfcompat._platform.internals import copy_mask, is_symbolic, mask_of
from tfcompat._platform.meanings.rules import patches, wanted
from tfcompat._platform.protocols import Layer, Tensor
from tfcompat._platform.tf import has, nest, tf

#: Keras 3's symbolic tensors take only its own ops.
_ops = tf.keras.ops if has.keras3 else tf


def _is_in_doubt(masks: Sequence[Any]) -> bool:
    """While Keras 3 builds a model, it loses masks that the run will have, as behind a model.

    Without a mask, the next layer records none, and looks for it in each run.
    """
    return any(map(is_symbolic, masks)) and any(each is None for each in masks)


def _joined(masks: Sequence[Any], is_either: bool) -> Any:
    found = [each for each in masks if each is not None]
    join = _ops.logical_or if is_either else _ops.logical_and
    return functools.reduce(join, found) if found else None


@patches.replace(
    "tf.keras.layers.{Add,Subtract,Multiply,Average,Maximum,Minimum}.compute_mask",
    reason="Keras 2 masks a step that any input masks. Keras 3 masks one that all inputs mask.",
    when="keras3",
)
def _merged_mask(layer: Layer, inputs: object, mask: object = None) -> Any:
    masks, is_either = nest.flatten(mask), wanted(layer).keras3
    if _is_in_doubt(masks) or (is_either and any(each is None for each in masks)):
        return None
    return _joined(masks, is_either)


@patches.wrap(
    "tf.keras.layers.Concatenate.compute_mask",
    reason="Keras 2 masks a step that any input masks. Keras 3 masks one that all inputs mask.",
    when="keras3",
)
def _concatenated_mask(
    compute: Callable[..., Any], layer: Any, inputs: Any, mask: Any = None
) -> Any:
    masks, is_either = nest.flatten(mask), wanted(layer).keras3
    found = [each for each in masks if each is not None]
    if not found or _is_in_doubt(masks):
        return None
    rank = len(inputs[0].shape)
    if layer.axis % rank < rank - 1 or any(len(each.shape) != rank - 1 for each in found):
        return compute(layer, inputs, mask)
    if is_either and len(found) < len(masks):
        return _ops.ones_like(found[0])
    return _joined(found, is_either)


@patches.wrap(
    "tf.keras.layers.{Multiply,Maximum,Minimum}._merge_function",
    reason="Keras 3 leaves out the values that are masked, and Keras 2 takes them.",
    when="keras3",
)
def _masked_values(merge: Callable[..., Any], layer: Layer, inputs: Sequence[Tensor]) -> Any:
    def plain(*values: Tensor) -> Any:
        return merge(layer, [tf.identity(each) for each in values])

    if not wanted(layer).keras3:
        return plain(*inputs)
    if has.keras3:
        return merge(layer, inputs)
    masks = [
        mask if mask is None else tf.broadcast_to(mask[..., None], tf.shape(each))
        for each, mask in zip(inputs, map(mask_of, inputs))
    ]
    if isinstance(layer, tf.keras.layers.Multiply):
        product = plain(*(_where(m, x, tf.ones_like(x)) for x, m in zip(inputs, masks)))
        is_whole = all(each is not None for each in masks)
        return _where(_joined(masks, True) if is_whole else None, product, tf.zeros_like(product))
    result, seen = inputs[0], masks[0]
    for each, mask in zip(inputs[1:], masks[1:]):
        each = _where(mask, each, result)
        result = plain(_where(seen, result, each), each)
        seen = None if seen is None or mask is None else seen | mask
    return result


def _where(mask: Any, value: Tensor, other: Tensor) -> Any:
    return value if mask is None else tf.where(mask, value, other)


@patches.wrap(
    "tf.keras.layers.{Rescaling,Normalization,Identity}.call",
    reason="These layers end a mask in Keras 2, and hand it on in Keras 3.",
    when="keras3",
)
def _scaled(call: Callable[..., Any], layer: Layer, inputs: Any) -> Any:
    result = nest.map_structure(tf.identity, call(layer, inputs))  # It may be the input itself.
    if wanted(layer).keras3:
        nest.map_structure(copy_mask, inputs, result)
    return result


@patches.replace(
    "tf.keras.layers.{Rescaling,Normalization,Identity}.compute_mask",
    reason="These layers end a mask in Keras 2, and hand it on in Keras 3.",
    when="keras3",
)
def _scaled_mask(layer: Layer, inputs: object, mask: object = None) -> Any:
    return mask if wanted(layer).keras3 else None
