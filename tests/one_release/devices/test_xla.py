"""Steps that XLA compiles, on the CPU."""

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.support import reference
from tests.support.keras import (
    FEW,
    RATE,
    assert_close,
    fit,
    forget_models,
    layers,
    randomise,
    scope,
    softmax_regression,
)
from tests.support.marks import later_lines, main_lines, newest_line
from tfcompat._platform.tf import has

with_jit = pytest.mark.skipif(not has.jit_compile, reason="tf.function has no jit_compile")
X, Y = reference.data(16)


def train_with_dropout(seed):
    forget_models()
    tfcompat.set_deterministic(seed, ops=False)
    with scope():
        model = tf.keras.Sequential([layers.Dropout(0.5, input_shape=(64,)), layers.Dense(1)])
        model.compile(tf.keras.optimizers.SGD(1e-3), "mae")
    start = randomise(model).get_weights()[0]
    fit(model, np.ones((4, 64)), np.zeros(4), batch_size=1, jit_compile=True)
    # Each step moves the weights of the units that it keeps, by the same amount.
    return np.round((start - model.get_weights()[0])[:, 0] / 2e-3)


@main_lines
def test_dropout_follows_the_seed():
    first, again, other = map(train_with_dropout, (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    assert {1, 2, 3} <= set(first) and 1.5 < first.mean() < 2.5  # Each step has its own mask.


@newest_line
@with_jit
def test_each_kind_of_random_op_follows_the_seed():
    @tf.function(jit_compile=True)
    def step():
        return [
            tf.random.uniform([400]),
            tf.random.uniform([400], dtype=tf.float16),
            tf.random.uniform([400], 3, 7, tf.int32),
            tf.random.normal([400], 5, 2),
            tf.random.truncated_normal([400]),
            tf.random.categorical([[0.0, -50.0, 0.0]], 400)[0],
            tf.random.shuffle(tf.range(400)),
        ]

    def draws(seed):
        tfcompat.set_deterministic(seed, ops=False)
        with scope(2):
            calls = [tfcompat.run_replica(step) for _ in range(2)]
        return np.array(calls, "float64").reshape(4, 7, 400)

    first = draws(1)
    assert np.array_equal(first, draws(1))
    assert len(np.unique(np.reshape([first, draws(2)], (-1, 400)), axis=0)) == 2 * 4 * 7
    uniform, half, integers, normal, truncated, classes, order = first.transpose(1, 0, 2)
    assert_close([uniform.mean(), half.mean(), normal.mean(), normal.std()], [0.5, 0.5, 5, 2], 0.05)
    assert half.max() < 1 and 1.8 < abs(truncated).max() <= 2
    assert (set(integers.flat), set(classes.flat)) == ({3, 4, 5, 6}, {0, 2})
    assert (np.sort(order) == np.arange(400)).all()


@later_lines
@with_jit
@pytest.mark.parametrize("rows", [16, 2])
def test_a_compiled_step_trains_on_replicas(caplog, rows):
    model = softmax_regression(FEW)

    @tf.function(jit_compile=True)
    def step(x, y):
        with tf.GradientTape() as tape:
            losses = tf.keras.losses.sparse_categorical_crossentropy(y, model(x))
            loss = tf.reduce_sum(losses) / rows
        variables = model.trainable_variables
        model.optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables))

    with scope(FEW):
        tfcompat.run_replica(step, batch=(X[:rows], Y[:rows]))
    expected = reference.sgd_step(reference.initial_weights(), X[:rows], Y[:rows], RATE)
    assert_close(model.get_weights(), expected)
    # It is said once for each trace, and some optimizers make the step be traced twice.
    assert caplog.text.count("step runs without XLA") in ((1, 2) if rows >= FEW else (0,))


@later_lines
@with_jit
def test_a_compiled_part_stays_compiled_on_replicas():
    @tf.function(jit_compile=True)
    def step(x):
        return tf.strings.length(tf.as_string(x))  # Only XLA lacks these ops.

    with scope(2), pytest.raises(tf.errors.InvalidArgumentError, match="XLA_CPU_JIT"):
        tfcompat.run_replica(step, batch=Y)
