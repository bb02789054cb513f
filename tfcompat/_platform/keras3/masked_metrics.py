"""Have Keras 3's metrics count each real token once, as Keras 2's do."""

from __future__ import annotations

from typing import Any, Callable

from tfcompat._platform import internals, seeds
from tfcompat._platform.patching import Patches, Span
from tfcompat._platform.protocols import Metric, Tensor
from tfcompat._platform.tf import dims, is_tensor, masked_weight, tf

patches = Patches(Span.TRACE, when="keras3")


@patches.wrap(
    "keras.src.trainers.compile_utils:MetricsList.update_state",
    reason="Most metrics would count the padding behind a mask.",
)
def _mask_as_weight(
    update: Callable[..., None],
    metrics: Metric,
    y: object,
    y_pred: Tensor,
    sample_weight: object = None,
) -> None:
    mask = internals.mask_of(y_pred)
    if is_tensor(mask):
        sample_weight = masked_weight(tf.cast(mask, tf.float32), sample_weight)
    update(metrics, y, y_pred, sample_weight)


@patches.wrap(
    "tf.keras.metrics.Mean.update_state",
    reason="A token in a long batch would count less than one in a short batch.",
)
def _mean_over_tokens(
    update: Callable[..., None], mean: Metric, values: Any, sample_weight: Any = None
) -> None:
    # Keras averages each row before it adds it, which a weight times the row's size undoes.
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
