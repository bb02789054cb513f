"""How attention treats masks."""

from __future__ import annotations

from typing import Any, Callable

from tfcompat._platform.internals import mask_of, set_mask
from tfcompat._platform.meanings.activations import lowest, softmax_of_unmasked
from tfcompat._platform.meanings.rules import named, patches, wanted
from tfcompat._platform.protocols import Layer
from tfcompat._platform.tf import has, nest, tf

_INPUTS = ("query", "value", "key")


def _masks(given: dict[str, Any]) -> dict[str, Any]:
    return {name: mask_of(given[name]) for name in _INPUTS if given.get(name) is not None}


@patches.wrap(
    "tf.keras.layers.MultiHeadAttention.call",
    reason="Before 2.10 it takes padding for data.",
    when="multi_head_attention and not attention_heeds_masks",
)
def _masks_of_inputs(call: Callable[..., Any], layer: Layer, *args: Any, **kwargs: Any) -> Any:
    given = named(call, *args, **kwargs)
    masks = _masks(given)
    if not wanted(layer).attention_heeds_masks:
        given.update({name: tf.identity(given[name]) for name in masks if masks[name] is not None})
        return call(layer, **{k: v for k, v in given.items() if k[: -len("_mask")] not in _INPUTS})
    for name, mask in () if has.attention_heeds_masks else masks.items():
        if mask is not None:
            mask, before = tf.cast(mask, tf.bool), given.get("attention_mask")
            mask = mask[:, :, None] if name == "query" else mask[:, None]
            given["attention_mask"] = mask if before is None else tf.cast(before, tf.bool) & mask
    result = call(layer, **given)
    set_mask(nest.flatten(result)[0], masks["query"])
    return result


@patches.replace(
    "tf.keras.layers.MultiHeadAttention.compute_mask",
    reason="Before 2.10 it ends the mask of its query.",
    when="multi_head_attention and not attention_heeds_masks",
)
def _mask_of_query(layer: Layer, inputs: object, mask: object = None) -> Any:
    return mask if wanted(layer).attention_heeds_masks else None


@patches.wrap(
    "tf.keras.layers.MultiHeadAttention.call",
    reason="It would take the masks off its inputs, and later layers would miss them.",
    when="attention_strips_masks",
)
def _stripped_inputs(call: Callable[..., Any], layer: Layer, *args: Any, **kwargs: Any) -> Any:
    given = named(call, *args, **kwargs)
    masks, result = _masks(given), call(layer, **given)
    for name, mask in masks.items():
        set_mask(given[name], None if wanted(layer).attention_strips_masks else mask)
    return result


@patches.wrap(
    "tf.keras.layers.MultiHeadAttention.call",
    reason="Its fused path would pass by the next patch.",
    when="attention_replaces_scores",
)
def _unfused_attention(call: Callable[..., Any], layer: Any, *args: Any, **kwargs: Any) -> Any:
    given = named(call, *args, **kwargs)
    has_masks = any(name.endswith("_mask") and tf.is_tensor(given[name]) for name in given)
    is_fused = not (given.get("return_attention_scores") or wanted(layer).attention_replaces_scores)
    if not (has_masks and is_fused) or getattr(layer, "_flash_attention", False):
        return call(layer, **given)
    return call(layer, **{**given, "return_attention_scores": True})[0]


@patches.wrap(
    "tf.keras.layers.MultiHeadAttention._masked_softmax",
    reason="A query that is masked would give no gradient.",
    when="attention_replaces_scores",
)
@patches.wrap(
    "tf.keras.layers.MultiHeadAttention._masked_softmax",
    reason="A query that is masked would attend to nothing, and not to all.",
    when="softmax_zeroes_masked",
)
def _masked_queries(
    softmax: Callable[..., Any], layer: Any, scores: Any, attention_mask: Any = None
) -> Any:
    mask = attention_mask
    if mask is None:
        return softmax(layer, scores)
    while len(mask.shape) < len(scores.shape):
        mask = tf.expand_dims(mask, -2 * len(layer._attention_axes) - 1)
    if wanted(layer).attention_replaces_scores and not layer._dropout and len(scores.shape) == 4:
        return softmax(layer, tf.where(tf.cast(mask, tf.bool), scores, lowest(scores)))
    return softmax_of_unmasked(softmax, layer, scores, mask)


@patches.wrap(
    "tf.keras.layers.Attention.call",
    reason="It would miss a mask that was not known while the model was built.",
    when="keras3",
)
def _masks_of_this_run(call: Callable[..., Any], layer: Layer, *args: Any, **kwargs: Any) -> Any:
    given = named(call, *args, **kwargs)
    inputs, masks = given.pop("inputs"), given.get("mask")
    if has.keras3 and not wanted(layer).keras3 and isinstance(masks, (list, tuple)):
        given["mask"] = [mask_of(x) if mask is None else mask for x, mask in zip(inputs, masks)]
    return call(layer, inputs, **given)


@patches.wrap(
    "tf.keras.layers.Attention._apply_scores",
    reason="It would fail at the mask of its values, or take the mask's rows for queries.",
    when="not attention_aligns_masks",
)
def _mask_of_values(apply: Callable[..., Any], layer: Layer, *args: Any, **kwargs: Any) -> Any:
    given = named(apply, *args, **kwargs)
    mask = given.get("scores_mask")
    if mask is not None and len(mask.shape) == len(given["scores"].shape) - 1:
        given["scores_mask"] = tf.expand_dims(mask, -2)
    return apply(layer, **given)


@patches.replace(
    "tf.keras.layers.Attention.compute_mask",
    reason="It may fail at a mask while a model is built.",
    when="not attention_aligns_masks",
)
def _mask_of_first(layer: Layer, inputs: object, mask: object = None) -> Any:
    return nest.flatten(mask)[0]
