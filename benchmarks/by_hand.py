"""What an expert would write for each release, without tfcompat."""

from __future__ import annotations

import contextlib
from typing import Any, Callable

import numpy as np
import tensorflow as tf

from tfcompat._platform.tf import has

#: Batches in one call, also for ``steps_per_execution``.
GROUP = 64


def bare_epoch(model: Any, x: Any, y: Any, batch_size: int) -> Callable[[], None]:
    """One shuffled epoch of full batches, without callbacks, checks or a history."""
    train = _in_a_session(model) if has.sessions else _in_a_function(model, x, y, batch_size)

    def epoch() -> None:
        order = np.random.permutation(len(x)).reshape(-1, batch_size)
        for start in range(0, len(order), GROUP):
            rows = order[start : start + GROUP]
            train(x[rows], y[rows])

    return epoch


def bare_pass(model: Any, dataset: Any) -> Callable[[], None]:
    """One compiled loop over a Dataset, without callbacks, checks or a history."""
    step = tf.function(model.train_step)
    step.get_concrete_function(dataset.element_spec)

    def loop() -> None:
        for batch in dataset:
            step(batch)

    return tf.function(loop)


def _in_a_function(model: Any, x: Any, y: Any, batch_size: int) -> Callable[[Any, Any], Any]:
    step = tf.function(model.train_step if has.train_step else _with_a_tape(model))
    specs = [tf.TensorSpec((None, batch_size, *each.shape[1:]), each.dtype) for each in (x, y)]
    # Variables cannot be made inside a loop.
    step.get_concrete_function(tuple(tf.TensorSpec(each.shape[1:], each.dtype) for each in specs))

    def loop(xs: Any, ys: Any) -> None:
        for index in tf.range(tf.shape(xs)[0]):
            step((xs[index], ys[index]))

    return tf.function(loop, input_signature=specs)


def _with_a_tape(model: Any) -> Callable[[Any], None]:
    mean, accuracy = tf.keras.metrics.Mean(), tf.keras.metrics.SparseCategoricalAccuracy()

    def step(data: Any) -> None:
        x, y = data
        with tf.GradientTape() as tape:
            predicted = model(x, training=True)
            loss = tf.reduce_mean(tf.keras.losses.sparse_categorical_crossentropy(y, predicted))
        weights = model.trainable_variables
        model.optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))
        mean.update_state(loss)
        accuracy.update_state(y, predicted)

    return step


def _in_a_session(model: Any) -> Callable[[Any, Any], None]:
    labels = tf.compat.v1.placeholder("int64", [None])
    loss = tf.reduce_mean(tf.keras.losses.sparse_categorical_crossentropy(labels, model.output))
    right = tf.reduce_mean(tf.cast(tf.equal(tf.argmax(model.output, 1), labels), "float32"))
    updates = model.optimizer.get_updates(loss, model.trainable_weights)
    step = tf.keras.backend.function([model.input, labels], [loss, right], updates)

    def loop(xs: Any, ys: Any) -> None:
        for batch in zip(xs, ys):
            step(list(batch))

    return loop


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
