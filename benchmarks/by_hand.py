"""What an expert would write for each release, without tfcompat."""

from __future__ import annotations

import contextlib
from typing import Any, Callable

import tensorflow as tf

from tfcompat._platform.tf import has


def compiled_step(strategy: Any, step: Callable[[Any, Any], Any], x: Any, y: Any) -> Any:
    """A function of a global batch that runs ``step`` on the replicas, and sums its results."""
    replicas = strategy.num_replicas_in_sync

    def on_replica(xs: Any, ys: Any) -> Any:
        number = tf.distribute.get_replica_context().replica_id_in_sync_group
        return step(*(tf.gather(each, number) for each in (xs, ys)))

    def on_all(*batch: Any) -> Any:
        if replicas == 1:
            return step(*batch)
        shards = [tf.reshape(each, [replicas, -1, *each.shape[1:]]) for each in batch]
        if has.sessions:
            losses = strategy.extended.call_for_each_replica(on_replica, shards)
            return tf.add_n(list(strategy.unwrap(losses)))
        losses = getattr(strategy, has.run_method)(on_replica, shards)
        return tf.add_n(strategy.experimental_local_results(losses))

    if not has.sessions:
        return tf.function(on_all)
    inputs = [tf.compat.v1.placeholder(each.dtype, each.shape) for each in (x, y)]
    with strategy.scope() if replicas > 1 else contextlib.nullcontext():
        loss = on_all(*inputs)
    session = tf.keras.backend.get_session()
    session.run(tf.compat.v1.global_variables_initializer())
    return lambda *batch: session.run(loss, dict(zip(inputs, batch)))
