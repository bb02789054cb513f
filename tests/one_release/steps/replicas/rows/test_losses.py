"""Any loss makes plain Keras's update on replicas, and the layers before it stay split."""

import random

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.support.coupling import (
    LOSSES,
    RATE,
    RowCounter,
    X,
    Y,
    differing_layers,
    network,
    trained,
    where,
    with_fixed_weights,
    with_heads,
)
from tests.support.keras import FEW, assert_close, layers, scope
from tests.support.logs import warnings_in
from tests.support.marks import later_lines, main_lines_and, newest_line
from tests.support.sums import both_sums
from tfcompat._platform.tf import has

pytestmark = both_sums


def compare_losses(losses, counts):
    targets = [Y] * len(losses)
    plain, expected = trained(lambda: with_heads(losses), 0, X, targets)
    for count in counts:
        model, history = trained(lambda: with_heads(losses), count, X, targets)
        assert differing_layers(model, plain) == [], count
        assert_close(history["loss"], expected["loss"], 1e-4)


@newest_line
def test_losses_that_couple_rows(caplog):
    """A branch of 1.x's kind cannot be given whole inputs, which ``test_warnings`` covers."""
    compare_losses({k: v for k, v in LOSSES.items() if not (has.sessions and k == "branch")}, [FEW])
    assert warnings_in(caplog) == []


def _count(value):
    return tf.cast(tf.shape(value)[0], tf.float32)


#: Each takes two tensors of shape (rows, 2) to a third.
ROW_WISE = [
    lambda a, b: a * b,
    lambda a, b: tf.tanh(a - b),
    lambda a, b: tf.nn.softmax(a) + b,
    lambda a, b: where(b > 0.3, a, 0.5 * b),
    lambda a, b: tf.matmul(tf.concat([a, b], 1), np.eye(4, 2, -1, "float32")) + a,
    lambda a, b: tf.transpose(tf.transpose(a)[::-1]) - b,
    lambda a, b: tf.reshape(tf.reshape(a, [-1]) * tf.reshape(b, [-1]), tf.shape(a)),
    lambda a, b: tf.reduce_sum(tf.stack([a, b]), 0) * tf.reduce_max(a, 1, keepdims=True),
]
COUPLING = [
    lambda a, b: a - tf.reduce_mean(a * b, 0),
    lambda a, b: a / (1 + tf.reduce_sum(b * b)),
    lambda a, b: a[::-1] * b,
    lambda a, b: tf.roll(a, 1, 0) + b,
    lambda a, b: tf.cumsum(a) / _count(b),
    lambda a, b: tf.matmul(tf.nn.softmax(tf.matmul(a, b, transpose_b=True)), a),
    lambda a, b: tf.transpose(tf.reshape(a, [2, -1])) * b,
    lambda a, b: a - tf.reduce_min(b, 0) + a[0],
    lambda a, b: tf.gather(a, tf.nn.top_k(b[:, 0], tf.shape(b)[0])[1]),
    lambda a, b: tf.matmul(a, tf.matmul(a, b, transpose_a=True)) / _count(a),
]
REDUCING = [
    tf.reduce_mean,
    lambda a: 0.1 * tf.reduce_sum(a),
    lambda a: tf.reduce_mean(a * a, -1),
    lambda a: tf.sqrt(1 + tf.reduce_sum(a * a)),
    lambda a: tf.reduce_sum(a) / _count(a) + tf.reduce_mean(a) ** 2,
    lambda a: tf.reduce_logsumexp(a),
    lambda a: tf.reduce_sum(tf.boolean_mask(a, a > 0)) / (1 + _count(tf.boolean_mask(a, a > 0))),
]


def composed_loss(seed):
    draw = random.Random(seed)
    steps = [(draw.choice(draw.choice([ROW_WISE, COUPLING])), draw.random()) for _ in range(3)]
    reduce = draw.choice(REDUCING)

    def loss(y, p):
        values = [tf.reshape(y, [-1, 2]), p]
        for step, other in steps:
            values.append(step(values[-1], values[int(other * len(values))]))
        return reduce(values[-1] + 0.1 * p)

    return loss


@pytest.mark.parametrize(
    "seed", [pytest.param(0, marks=main_lines_and("2.16")), pytest.param(1, marks=newest_line)]
)
def test_composed_losses(seed, caplog):
    losses = {f"seed_{each}": composed_loss(each) for each in range(6 * seed, 6 * seed + 6)}
    compare_losses(losses, [1, 3, 4] if seed else [2])
    assert warnings_in(caplog) == []


class Penalty(layers.Layer):
    def call(self, hidden):
        self.add_loss(tf.sqrt(tf.nn.l2_loss(hidden)))
        return hidden


def test_coupled_losses_and_batch_norm_leave_the_layers_split(caplog):
    def loss(y, p):
        return sum(
            LOSSES[name](y, p) for name in ("dice", "rmse", "ignored_labels", "in_batch_negatives")
        )

    def build(seen):
        middle = [RowCounter(seen), layers.BatchNormalization(), Penalty(), RowCounter(seen)]
        return network(*middle, loss=loss)

    seen = []
    plain, expected = trained(lambda: build([]), 0, X, Y)
    model, history = trained(lambda: build(seen), FEW, X, Y, placement={"sync_batch_norm": True})
    assert differing_layers(model, plain) == [] and warnings_in(caplog) == []
    assert_close(history["loss"], expected["loss"], 1e-4)
    assert sorted(seen) == sorted([3, 3, 3, 3, 3, 3, 2, 2, 1] * 2)


def convolutional():
    x = tf.keras.Input((3,))
    image = layers.Reshape((2, 2, 2))(layers.Dense(8)(x))
    normalised = layers.BatchNormalization(momentum=0.5)(image)
    model = tf.keras.Model(x, layers.Dense(2)(layers.Flatten()(normalised)))
    model.compile(tf.keras.optimizers.SGD(RATE), "mse")
    return model


@later_lines
def test_a_layer_keeps_the_setting_of_its_scope(caplog):
    """The fused kernel's moving variance has a factor of its own, which must stay."""
    plain, _ = trained(convolutional, 0, X, Y)
    synchronised, _ = trained(convolutional, 2, X, Y, placement={"sync_batch_norm": True})
    apart, _ = trained(convolutional, 2, X, Y)
    assert differing_layers(synchronised, plain) == [] and warnings_in(caplog) == []
    assert differing_layers(apart, plain, 1e-3) != []


def test_sync_batch_norm_is_a_flag():
    with pytest.raises(tfcompat.InputError, match="sync_batch_norm"):
        tfcompat.get_strategy("cpu", sync_batch_norm="yes")


@later_lines
def test_run_replica_synchronises_batch_norm_too():
    plain, _ = trained(convolutional, 0, X[:8], Y[:8])
    with scope(FEW, sync_batch_norm=True) as strategy:
        model = with_fixed_weights(convolutional())

    def step(x, y):
        with tf.GradientTape() as tape:
            loss = tfcompat.average_loss(tf.reduce_mean((model(x, training=True) - y) ** 2, 1))
        weights = model.trainable_weights
        model.optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))

    tfcompat.run_replica(step, batch=(X[:8], Y[:8]), strategy=strategy)
    assert differing_layers(model, plain) == []
