"""Masked losses by today's formula."""

from __future__ import annotations

from typing import Any, Callable, Iterator

from tfcompat._platform import internals, replica_context
from tfcompat._platform.generations import framework, runtime
from tfcompat._platform.patching import Applied, PortablePatch, wrap
from tfcompat._platform.protocols import Loss, Tensor
from tfcompat._platform.tf import default_graph, is_tensor, masked_weight, tf

_MEANS = ("auto", "sum_over_batch_size")


def patches() -> Iterator[Applied]:
    """The patch on loss objects."""
    yield wrap(PortablePatch.MEAN_OVER_UNMASKED, _over_unmasked, on=[framework.loss_class()])


def _over_unmasked(
    call: Callable[..., Any], loss: Loss, y_true: Any, y_pred: Tensor, sample_weight: Any = None
) -> Any:
    """A mean is over the whole batch's unmasked steps. Older releases count the masked ones too."""
    mask, replica = internals.mask_of(y_pred), replica_context.current()
    if replica is None or not is_tensor(mask) or loss.reduction not in (*_MEANS, "sum", "none"):
        return call(loss, y_true, y_pred, sample_weight)
    weight = tf.cast(mask, tf.float32)
    if loss.reduction in _MEANS:
        unmasked = tf.reduce_sum(weight)
        if replica.count > 1 and not replica.follower and default_graph() is replica.graph:
            share = 1 / replica.count if replica.share is None else replica.share
            unmasked = runtime.all_sum([unmasked])[0] * share
        factor = tf.compat.v1.div_no_nan(tf.cast(tf.size(weight), tf.float32), unmasked)
        weight = tf.stop_gradient(weight * factor)
    with internals.without_mask(y_pred):
        return call(loss, y_true, y_pred, masked_weight(weight, sample_weight))
