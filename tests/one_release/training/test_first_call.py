"""A first call traces no more than it must, and trains as plain Keras does."""

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.support import reference
from tests.support.keras import assert_close, fit, layers, scope
from tests.support.marks import later_lines
from tfcompat._platform.tf import has

pytestmark = pytest.mark.skipif(not has.train_step, reason="Keras has no train_step")
X, Y = reference.data(12)


def noting_calls(cls, replicas):
    """A model, and the list that gets the device of each call of its ``train_step``."""
    devices = []

    class Noting(cls):
        def train_step(self, data):
            devices.append(tf.identity(0).device[-1:])
            return super().train_step(data)

    with scope(replicas):
        x = tf.keras.Input((5,))
        model = Noting(x, layers.Dense(3, activation="softmax")(x))
        model.compile("adam", "sparse_categorical_crossentropy")
    return model, devices


@later_lines
def test_the_trace_that_makes_the_optimizers_variables_runs_one_replica():
    model, devices = noting_calls(tf.keras.Model, 3)
    fit(model, X, Y)
    assert devices == ["0", "0", "1", "2"]


@later_lines
def test_a_first_step_that_makes_no_variable_is_split_all_the_same():
    class WithoutOptimizer(tf.keras.Model):
        def train_step(self, data):
            return {"mean": tf.reduce_mean(data[0])}

    model, devices = noting_calls(WithoutOptimizer, 3)
    assert_close(fit(model, X, Y).history["mean"], [X.mean()])
    assert devices[-3:] == ["0", "1", "2"]


@pytest.mark.skipif(not has.optimizers_build_once, reason="earlier updates are one op each")
@pytest.mark.parametrize("replicas", [1, 2])
def test_updates_share_their_step_size_until_the_step_count_moves(replicas):
    def made():
        weights = [tf.Variable(np.float32([1, 2, 3]) * n) for n in (1, 2, 3)]
        return weights, tf.keras.optimizers.Adam(0.1)

    def two_updates(weights, optimizer, x):
        for _ in range(2):
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean(tf.square(x[:, :3] * tf.add_n(weights)))
            optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))

    def step(x):
        two_updates(weights, optimizer, x)
        powers.append([op for op in x.graph.get_operations() if op.type == "Pow"])

    expected, plain = made()
    two_updates(expected, plain, tf.constant(X, tf.float32))
    with scope(replicas) as strategy:
        (weights, optimizer), powers = made(), []
        tfcompat.run_replica(step, batch=X)
    for weight, wanted in zip(weights, expected):
        found = [each.numpy() for each in strategy.experimental_local_results(weight)]
        assert_close(found, [wanted.numpy()] * replicas)
    assert len(powers[-1]) == 2 * 2 * replicas  # Of each beta, and not for each weight again.
