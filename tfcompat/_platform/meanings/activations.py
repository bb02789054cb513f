"""How the layers ``ReLU`` and ``Softmax`` treat masks."""

from __future__ import annotations

from typing import Any, Callable

from tfcompat._platform.internals import copy_mask, mask_of
from tfcompat._platform.meanings.rules import patches, wanted
from tfcompat._platform.protocols import Layer, Tensor
from tfcompat._platform.tf import dims, has, tf


def lowest(scores: Tensor) -> Any:
    """The score that Keras gives to what is masked, before a softmax."""
    return tf.constant(-3e4 if scores.dtype == tf.float16 else -1e9, scores.dtype)


def _lowered(scores: Any, mask: Tensor) -> Any:
    return scores + (1 - tf.cast(mask, scores.dtype)) * lowest(scores)


@patches.wrap(
    "tf.keras.layers.ReLU.call",
    reason="Before 2.5 it ends its input's mask.",
    when="not relu_passes_masks",
)
def _rectified(call: Callable[..., Any], layer: Layer, inputs: Tensor) -> Any:
    result = call(layer, inputs)
    if wanted(layer).relu_passes_masks:
        copy_mask(inputs, result)
    return result


@patches.replace(
    "tf.keras.layers.ReLU.compute_mask",
    reason="Before 2.5 it ends its input's mask.",
    when="not relu_passes_masks",
)
def _rectified_mask(layer: Layer, inputs: object, mask: object = None) -> Any:
    return mask if wanted(layer).relu_passes_masks else None


@patches.wrap(
    "tf.keras.layers.Softmax.call",
    reason="A row that is all masked would become zeros.",
    when="softmax_zeroes_masked",
)
def softmax_of_unmasked(
    softmax: Callable[..., Any], layer: Layer, inputs: Any, mask: Any = None
) -> Any:
    """Apply a mask by lowering the scores, so that a row that is all masked has equal shares."""
    if mask is None:
        return softmax(layer, inputs)
    result = softmax(layer, _lowered(inputs, mask))
    return result * tf.cast(mask, result.dtype) if wanted(layer).softmax_zeroes_masked else result


@patches.wrap(
    "tf.keras.layers.Softmax.call",
    reason="Before 2.4 it passes over its input's mask.",
    when="not softmax_heeds_masks",
)
def _mask_of_scores(
    softmax: Callable[..., Any], layer: Layer, inputs: Any, mask: Any = None
) -> Any:
    mask = mask if has.softmax_heeds_masks else mask_of(inputs)
    if mask is None or not _applies(layer, dims(mask) or [], dims(inputs) or []):
        return softmax(layer, inputs)
    if has.softmax_heeds_masks:
        return softmax(layer, inputs, mask)
    return softmax(layer, _lowered(inputs, mask))


def _applies(layer: Layer, of_mask: list[int | None], of_scores: list[int | None]) -> bool:
    """Files do not tell 2.3 from 2.4, but only a mask for each score was of use in 2.4."""
    if len(of_mask) == len(of_scores):
        return True
    fits = of_mask[-1:] == of_scores[-1:]  # Later releases fail at any other mask of steps.
    return wanted(layer).softmax_heeds_masks and (has.softmax_heeds_masks or fits)
