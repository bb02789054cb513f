"""Have Keras 3's metrics count each real token once, as Keras 2's do."""

from __future__ import annotations

from typing import Any, Callable, Iterator

from tfcompat._platform import internals, seeds
from tfcompat._platform.patching import Applied, Patch, wrap
from tfcompat._platform.protocols import Metric, Tensor
from tfcompat._platform.tf import dims, is_tensor, masked_weight, tf


def patches() -> Iterator[Applied]:
    """Patches on the compiled metrics of an output, and on all running means."""
    yield wrap(Patch.MASK_AS_WEIGHT, _with_mask)
    yield wrap(Patch.MEAN_OVER_TOKENS, _over_tokens)


def _with_mask(
    update: Callable[..., None], metrics: Metric, y: Any, y_pred: Tensor, sample_weight: Any = None
) -> None:
    mask = internals.mask_of(y_pred)
    if is_tensor(mask):
        sample_weight = masked_weight(tf.cast(mask, tf.float32), sample_weight)
    update(metrics, y, y_pred, sample_weight)


def _over_tokens(
    update: Callable[..., None], mean: Metric, values: Any, sample_weight: Any = None
) -> None:
    """Keras averages each row before it adds it, which a weight times the row's size undoes."""
    if (
        sample_weight is None
        and seeds.is_portable()
        and is_tensor(values)
        and len(dims(values) or ()) > 1
    ):
        sample_weight = tf.ones(tf.shape(values))
    if is_tensor(sample_weight) and len(dims(sample_weight) or ()) > 1:
        weight = tf.cast(sample_weight, mean.dtype)
        sample_weight = weight * tf.cast(tf.reduce_prod(tf.shape(weight)[1:]), weight.dtype)
    update(mean, values, sample_weight=sample_weight)
