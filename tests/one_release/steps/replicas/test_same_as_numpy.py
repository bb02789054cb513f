"""The second guarantee, against NumPy."""

import pytest
import tensorflow as tf

import tfcompat
from tests.support import reference
from tests.support.keras import (
    FEW,
    RATE,
    assert_close,
    assert_replicas_agree,
    fit,
    layers,
    scope,
    softmax_regression,
)
from tests.support.sums import both_sums

pytestmark = both_sums

ROWS = (32, 20, 4)


@pytest.mark.parametrize("clipping", [{}, {"clipnorm": 0.05}], ids=["plain", "clipnorm"])
def test_update_loss_and_metric(replicas, clipping):
    model = softmax_regression(replicas, l2=0.1, **clipping)
    weights = reference.initial_weights()
    for rows in ROWS:
        x, y = reference.data(rows, seed=rows)
        expected = reference.scores(weights, x, y, l2=0.1)
        weights = reference.sgd_step(weights, x, y, RATE, l2=0.1, **clipping)
        history = fit(model, x, y).history
        assert_close(history, {name: [value] for name, value in expected.items()})
        assert_close(model.get_weights(), weights)


def test_evaluation_and_prediction_cover_every_example_once(replicas):
    model, weights = softmax_regression(replicas), reference.initial_weights()
    for rows in (99, 52):  # Last batches of 3 and of 20.
        x, y = reference.data(rows)
        assert_close(tfcompat.evaluate_dataset(model, x, y), reference.scores(weights, x, y))
        assert_close(tfcompat.predict_dataset(model, x), reference.probabilities(weights, x))


def cross_entropy(model, x, y):
    return -tf.math.log(tf.reduce_sum(model(x, training=True) * tf.one_hot(y, 3), axis=1))


#: Ways in which a train_step gets the batch's mean loss.
LOSSES = {
    "reduce_mean": lambda each: tf.reduce_mean(each),
    "average_loss": lambda each: tfcompat.average_loss(each),
    "by_replica_count": lambda each: (
        tf.reduce_mean(each) / tf.distribute.get_strategy().num_replicas_in_sync
    ),
    "sum_by_shape": lambda each: tf.reduce_sum(each) / tf.cast(tf.shape(each)[0], tf.float32),
    "unknown_rank": lambda each: tf.reduce_mean(
        tf.reduce_sum(tf.squeeze(tf.stack([each, each], axis=1)), axis=-1) / 2
    ),
    "rows_last": lambda each: tf.reduce_sum(tf.stack([each, each])) / 40,
    "sum_by_constant": lambda each: tf.reduce_sum(each) / 20,
}


class OwnLoss(tf.keras.Model):
    """Clips by hand, and logs each form of the loss."""

    def train_step(self, data):
        with tf.GradientTape() as tape:
            each = cross_entropy(self, *data)
            losses = {name: form(each) for name, form in LOSSES.items()}
            loss = sum(losses.values()) / len(losses)
        gradients = tape.gradient(loss, self.trainable_variables)
        gradients = [tf.clip_by_norm(gradients[0], 0.05), gradients[1]]
        self.optimizer.apply_gradients(zip(gradients, self.trainable_variables))
        return {**losses, "rows": tf.shape(each)[0]}


def test_train_step_compiled_without_a_loss(replicas):
    with scope(replicas):
        x = tf.keras.Input((5,))
        model = OwnLoss(x, layers.Dense(3, activation="softmax")(x))
        model.compile(optimizer=tf.keras.optimizers.SGD(RATE))
    weights = reference.initial_weights()
    model.set_weights(weights)
    x, y = reference.data(20)
    history = fit(model, x, y).history
    assert_close(history.pop("rows"), [20])
    assert_close(history, dict.fromkeys(LOSSES, [reference.scores(weights, x, y)["loss"]]))  # noqa: RUF024
    kernel = reference.sgd_step(weights, x, y, RATE, clipnorm=0.05)[0]
    assert_close(model.get_weights(), [kernel, reference.sgd_step(weights, x, y, RATE)[1]])


class CompiledLoss(tf.keras.Model):
    def train_step(self, data):
        x, y = data
        with tf.GradientTape() as tape:
            y_pred = self(x, training=True)
            loss = self.compute_loss(x, y, y_pred)
        # An if on a tensor needs AutoGraph.
        if tf.reduce_max(x) > 1000:  # noqa: SIM108
            huge = 1.0
        else:
            huge = 0.0
        gradients = tape.gradient(loss, self.trainable_variables)
        self.optimizer.apply_gradients(zip(gradients, self.trainable_variables))
        logs = self.compute_metrics(x, y, y_pred, None)
        return {"accuracy": logs["accuracy"], "loss": loss, "huge": huge}


@pytest.mark.parametrize("replicas", [1, FEW])
def test_train_step_with_the_compiled_loss(replicas):
    model = softmax_regression(replicas, l2=0.1, cls=CompiledLoss)
    weights = reference.initial_weights()
    for rows in ROWS:
        x, y = reference.data(rows, seed=rows)
        expected = {**reference.scores(weights, x, y, l2=0.1), "huge": 0}
        weights = reference.sgd_step(weights, x, y, RATE, l2=0.1)
        assert_close(fit(model, x, y).history, {name: [v] for name, v in expected.items()})
        assert_close(model.get_weights(), weights)


def test_a_metric_that_returns_the_batchs_mean():
    def mean_input(y_true, y_pred):
        return tf.reduce_mean(y_true)

    with scope(3) as strategy:
        x = tf.keras.Input((5,))
        model = tf.keras.Model(x, layers.Dense(5)(x))
        model.compile("sgd", "mse", metrics=[mean_input])
    x = reference.data(4)[0]  # Shards of 2, 1 and 1.
    assert_close(fit(model, x, x).history["mean_input"], [x.mean()])
    assert_replicas_agree(strategy, model)
