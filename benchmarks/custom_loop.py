"""``run_replica`` beside a hand-written ``tf.function`` or ``session.run``, in seconds a call."""

from __future__ import annotations

import functools
from typing import Any, Callable

import tensorflow as tf

import tfcompat
from benchmarks import by_hand, models
from benchmarks.timing import Samples, interleaved, seconds
from tfcompat._platform.tf import has

BATCH, CALLS = 32, 25


def make_step(strategy: Any) -> Callable[[Any, Any], Any]:
    """A step with a new MLP, written so that it also runs without tfcompat."""
    with tfcompat.strategy_scope(strategy):
        model = models.network()
        optimizer = tf.compat.v1.train.AdamOptimizer() if has.sessions else tf.optimizers.Adam()

    def step(x: Any, y: Any) -> Any:
        with tf.GradientTape() as tape:
            losses = tf.keras.losses.sparse_categorical_crossentropy(y, model(x, training=True))
            loss = tf.reduce_sum(losses) / BATCH
        variables = model.trainable_variables
        update = optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables))
        with tf.control_dependencies([update] if has.sessions else []):
            return tf.identity(loss)

    return step


def _per_call(call: Callable[..., Any], batch: Any) -> dict[str, float]:
    return {"steady": seconds(lambda: [float(call(*batch)) for _ in range(CALLS)]) / CALLS}


def _on(replicas: int, rounds: int) -> Samples:
    strategy, batch = tfcompat.get_strategy("cpu", replicas=replicas), models.table(BATCH)
    step = make_step(strategy)
    calls = {
        "by hand": by_hand.compiled_step(strategy, make_step(strategy), *batch),
        "tfcompat": lambda x, y: tfcompat.run_replica(step, batch=(x, y), reduce="sum"),
    }
    for call in calls.values():
        call(*batch)
    contenders = {name: functools.partial(_per_call, call, batch) for name, call in calls.items()}
    return interleaved(contenders, 15 * rounds)


one_replica, eight_replicas = functools.partial(_on, 1), functools.partial(_on, 8)
