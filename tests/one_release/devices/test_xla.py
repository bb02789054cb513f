"""Steps that XLA compiles, on the CPU."""

import collections
import re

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
from tests.support.marks import later_lines, main_lines, newest_line, outside_ci
from tfcompat._platform.tf import has, private

with_jit = pytest.mark.skipif(not has.jit_compile, reason="tf.function has no jit_compile")
in_parts = pytest.mark.skipif(not has.clusters_one_call, reason="replicas are compiled from 2.7")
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


def ops_that_run(train):
    """The kinds of ops on each device, in TensorFlow's final graphs."""
    context = private("eager.context")
    context.enable_graph_collection()
    try:
        train()
        functions = context.export_run_metadata().function_graphs
    finally:
        context.disable_graph_collection()
    found = collections.defaultdict(set)
    for node in (node for each in functions for g in each.partition_graphs for node in g.node):
        found[node.device[-5:]].add(node.op)
    return found


@later_lines
@in_parts
def test_each_replica_is_compiled_between_the_exchanges(caplog, unseeded):
    model, (x, y) = softmax_regression(2), reference.data(63)
    found = ops_that_run(lambda: fit(model, x, y, batch_size=4, jit_compile=True))
    expected = reference.sgd_epoch(reference.initial_weights(), x, y, 4, RATE)
    assert_close(model.get_weights(), expected)
    for kinds in (found["CPU:0"], found["CPU:1"]):
        assert "_XlaRun" in kinds and not re.search("Softmax|BiasAdd|Fused", str(kinds))
    assert "jit_compile" not in caplog.text


def trained_with_dropout_on_two(**options):
    x = np.random.RandomState(0).normal(size=(22, 40))
    with scope(2):
        hidden = [layers.Dense(40, "tanh", input_shape=(40,)), layers.Dropout(0.5, seed=1)]
        model = tf.keras.Sequential([*hidden, layers.Dense(40)])
        model.compile("sgd", "mse")
    fit(randomise(model), x, x, batch_size=16, epochs=3, **options)
    return model.get_weights()


@outside_ci
@in_parts
def test_compiled_replicas_draw_as_others_do(caplog, unseeded):
    assert_close(trained_with_dropout_on_two(jit_compile=True), trained_with_dropout_on_two(), 1e-4)
    assert "jit_compile" not in caplog.text


@outside_ci
@in_parts
def test_seeded_replicas_run_without_xla(caplog):
    runs = []
    for jit_compile in (True, False):
        tfcompat.set_deterministic(3, ops=False)
        runs.append(trained_with_dropout_on_two(jit_compile=jit_compile))
    assert all(map(np.array_equal, *runs)) and "set_deterministic turns it off" in caplog.text
