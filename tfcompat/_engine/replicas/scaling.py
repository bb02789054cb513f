"""One meaning for the scale of a loss, where Keras has had three.

Releases divide by the number of replicas in different places, or nowhere, and none allows for
uneven shards. So Keras is told that there is one replica, and we apply each one's true share.
"""

from __future__ import annotations

import sys
from typing import Any, Callable, Iterator

from tfcompat._backend import replica_context
from tfcompat._backend.generations import framework
from tfcompat._backend.patching import Hook, replace, wrap
from tfcompat._backend.tf import dims, tf
from tfcompat._errors import InputError

_NAME = "num_replicas_in_sync"
_MUST_KNOW = ("tensorflow.python.distribute", "tensorflow.python.tpu")


def hooks(strategy: Any) -> Iterator[Hook]:
    """Hooks on the replica count and on loss objects."""
    count = strategy.num_replicas_in_sync

    def visible_count(owner: Any, true_count: property) -> Any:
        replica = replica_context.current()
        if replica and (replica.as_one_device or replica.count == 1):
            if not sys._getframe(2).f_globals.get("__name__", "").startswith(_MUST_KNOW):
                return 1
        return true_count.__get__(owner)

    if count > 1:
        for cls in (type(strategy), tf.distribute.ReplicaContext):
            true_count = getattr(cls, _NAME)
            yield replace(cls, _NAME, property(lambda s, t=true_count: visible_count(s, t)))  # type: ignore[misc]
        yield wrap(framework.loss_class(), "__call__", _share_of_loss)


def _share_of_loss(call: Callable[..., Any], loss: Any, *args: Any, **kwargs: Any) -> Any:
    """In a step written for replicas, a loss object's mean is this replica's part of the mean."""
    replica = replica_context.current()
    compiled = getattr(loss, "_allow_sum_over_batch_size", False)  # Its caller scales it.
    if replica is None or replica.as_one_device or compiled:
        return call(loss, *args, **kwargs)
    with replace(replica, "as_one_device", True):
        value = call(loss, *args, **kwargs)
    if loss.reduction in ("sum", "none", None):
        return value
    share = 1 / replica.count if replica.share is None else replica.share
    return value * tf.cast(share, value.dtype)


def average(per_example: Any) -> Any:
    """This replica's part of the mean over the whole batch."""
    per_example = tf.convert_to_tensor(per_example)
    if dims(per_example) == []:
        raise InputError(
            "average_loss got a single number, but needs a loss for each example. Use a function "
            'such as tf.keras.losses.mse, or a loss object with reduction="none".'
        )
    total = tf.reduce_sum(per_example)
    rows = tf.cast(tf.shape(per_example)[0], total.dtype)
    replica = replica_context.current()
    if replica is None:  # The user's own strategy.run, or no replica at all.
        alone = not (tf.distribute.has_strategy() and tf.distribute.get_replica_context())
    else:
        alone = replica.as_one_device or replica.count == 1
    if alone:
        return total / rows
    if replica and replica.share is not None:
        return total / rows * tf.cast(replica.share, total.dtype)
    return total / replica_context.all_sum([rows])[0]
