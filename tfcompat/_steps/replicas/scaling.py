"""One meaning for the scale of a loss, where Keras has had three.

Releases divide by the number of replicas in different places, or nowhere, and none allows for
uneven shards. So Keras is told that there is one replica, and we apply each one's true share.
"""

from __future__ import annotations

from typing import Any, Callable

from tfcompat._common.state import PerThread, temporarily
from tfcompat._errors import InputError
from tfcompat._platform import internals, replica_context
from tfcompat._platform.generations import framework, runtime
from tfcompat._platform.patching import Classes, Patches, Span
from tfcompat._platform.protocols import Loss
from tfcompat._platform.replica_context import merging
from tfcompat._platform.tf import dims, tf
from tfcompat._steps.replicas.losses.notes import as_part

#: Inside one of TensorFlow's functions that needs the true number of replicas.
_tells_true_count = PerThread(False)


#: For a strategy with several replicas.
patches = Patches(Span.TRACE)


@patches.wrap(
    "<the strategy's class, and ReplicaContext>.num_replicas_in_sync",
    reason="Releases divide a loss by the replica count in different places, so they are told 1.",
    on=lambda strategy: [type(strategy), tf.distribute.ReplicaContext],
)
def _one_visible_replica(true_count: Callable[[object], int], owner: object) -> int:
    replica = replica_context.current()
    is_alone = (replica.as_one_device or replica.count == 1) if replica else merging.get()
    return 1 if is_alone and not _tells_true_count.get() else true_count(owner)


@patches.wrap(
    "tf.distribute.ReplicaContext.all_gather",
    reason="Gathering on a TPU needs the true number of replicas.",
    when="all_gather",
    classes=Classes.LIBRARY_SUBCLASSES,
)
@patches.wrap(
    "tensorflow.python.tpu.tpu_embedding_v3:TPUEmbeddingV2.enqueue",
    reason="A TPU's embedding tables are sharded by the true number of replicas.",
    when="sparse_core_embedding",
    only=lambda strategy: runtime.is_tpu(strategy),
)
def _with_true_count(function: Callable[..., Any], *args: object, **kwargs: object) -> Any:
    with _tells_true_count.set_to(True):
        return function(*args, **kwargs)


@patches.wrap(
    "<Loss>.__call__",
    reason="In `run_replica`, a loss object's mean must count by the replica's share of the rows.",
    on=lambda: [framework.loss_class()],
)
def _share_of_loss(call: Callable[..., Any], loss: Loss, *args: object, **kwargs: object) -> Any:
    """In a step written for replicas, a loss object's mean is this replica's part of the mean."""
    replica = replica_context.current()
    if replica is None or internals.is_scaled_by_caller(loss):
        return call(loss, *args, **kwargs)
    is_alone = replica.as_one_device
    with temporarily(replica, as_one_device=True):
        value = call(loss, *args, **kwargs)
    if loss.reduction in ("sum", "none", None):
        return value
    share = 1 / replica.count if replica.share is None else replica.share
    return as_part(value if is_alone else value * tf.cast(share, value.dtype))


def average(per_example: object) -> Any:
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
        return as_part(total / rows)
    if replica and replica.share is not None:
        return as_part(total / rows * tf.cast(replica.share, total.dtype))
    return as_part(total / runtime.all_sum([rows])[0])
