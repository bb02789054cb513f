"""What ``fit`` does on the side, and the less common ways to write a model."""

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.support import reference
from tests.support.keras import (
    RATE,
    assert_close,
    assert_replicas_agree,
    fit,
    layers,
    randomise,
    scope,
    softmax_regression,
)
from tfcompat._platform.tf import has

X, Y = reference.data(33)  # On two replicas, the last batch has too few rows.
SPARSE = "sparse_categorical_crossentropy"


def assert_trains_like_keras(build, replicas, x=X, y=Y, tolerance=2e-5, **options):
    expected = randomise(build())
    logs = expected.fit(x, y, epochs=2, shuffle=False, verbose=0, **options).history
    with scope(replicas) as strategy:
        model = build()
    history = fit(randomise(model), x, y, epochs=2, **options).history
    assert_close(model.get_weights(), expected.get_weights(), tolerance)
    assert_close(history, logs, tolerance)
    if replicas > 1:
        assert_replicas_agree(strategy, model)


def classifier(optimizer, *first, **options):
    x = hidden = tf.keras.Input((5,))
    for layer in first:
        hidden = layer(hidden)
    model = tf.keras.Model(
        x, layers.Activation("softmax", dtype="float32")(layers.Dense(3)(hidden))
    )
    model.compile(optimizer, SPARSE, **options)
    return model


@pytest.mark.parametrize("name", ["adagrad", "adadelta", "adamax", "nadam"])
def test_other_optimizers(name):
    if name in ("adamax", "nadam") and not has.keras_knows_strategies:
        pytest.skip("1.13's own fit reads the step count before or after its update, by chance")
    assert_trains_like_keras(lambda: classifier(name), 1)


@pytest.mark.skipif(has.keras_knows_strategies, reason="this release's own fit is the reference")
def test_adamax_matches_numpy():
    """1.13's own fit mostly reads the count after its update, so its first step is number 2."""
    model = randomise(classifier("adamax"))
    weights, means, norms = model.get_weights(), [0, 0], [0, 0]
    for step, rows in enumerate([slice(32), slice(32, None)] * 2, 2):
        stepped = reference.sgd_step(weights, X[rows], Y[rows], 1)
        for at, gradient in enumerate([old - new for old, new in zip(weights, stepped)]):
            means[at] = 0.9 * means[at] + 0.1 * gradient
            norms[at] = np.maximum(0.999 * norms[at], np.abs(gradient))
            weights[at] = weights[at] - 0.002 / (1 - 0.9**step) * means[at] / (norms[at] + 1e-7)
    fit(model, X, Y, epochs=2)
    assert_close(model.get_weights(), weights)


@pytest.mark.skipif(not has.sessions, reason="only Keras 1.x takes tf.train's optimizers by right")
def test_tf_train_optimizer():
    assert_trains_like_keras(lambda: classifier(tf.train.MomentumOptimizer(0.1, 0.9)), 2)


@pytest.mark.skipif(
    not hasattr(tf.keras.optimizers.SGD, "finalize_variable_values"),
    reason="this release's optimizers keep no moving average of the weights",
)
@pytest.mark.parametrize("replicas", [1, 2])
def test_moving_average_replaces_the_weights_at_the_end(replicas):
    options = {"use_ema": True, "ema_momentum": 0.5, "weight_decay": 0.1}
    assert_trains_like_keras(lambda: classifier(tf.keras.optimizers.SGD(0.1, **options)), replicas)


@pytest.mark.skipif(
    not hasattr(getattr(tf.keras, "mixed_precision", None), "LossScaleOptimizer"),
    reason="this release has no stable LossScaleOptimizer",
)
def test_loss_scaling():
    def build():
        return classifier(tf.keras.mixed_precision.LossScaleOptimizer(tf.keras.optimizers.SGD(0.1)))

    assert_trains_like_keras(build, 2)


@pytest.mark.skipif(has.sessions, reason="1.x runs graphs only")
def test_run_eagerly():
    class Checking(layers.Layer):
        def call(self, x):
            eager.append(tf.executing_eagerly())
            return x

    eager = []
    model = classifier(tf.keras.optimizers.SGD(RATE), Checking(), run_eagerly=True)
    model.set_weights(reference.initial_weights())
    eager.clear()
    fit(model, X, Y)
    assert eager == [True, True]
    assert_close(
        model.get_weights(), reference.sgd_epoch(reference.initial_weights(), X, Y, 32, RATE)
    )


@pytest.mark.skipif(not has.compute_loss, reason="this release's compile has no jit_compile")
def test_jit_compile_is_respected():
    assert_trains_like_keras(lambda: classifier("sgd", jit_compile=True), 1)
    in_python = layers.Lambda(
        lambda x: tf.reshape(tf.numpy_function(np.abs, [x], tf.float32), [-1, 5]), output_shape=(5,)
    )
    with pytest.raises(Exception, match="XLA"):
        fit(classifier("sgd", in_python, jit_compile=True), X, Y)


def test_metric_objects_and_weighted_metrics():
    weights = np.linspace(0, 2, 33)
    with scope(2):
        model = tf.keras.Sequential([layers.Dense(1, activation="sigmoid", input_shape=(5,))])
        model.compile(
            "sgd",
            "binary_crossentropy",
            metrics=[tf.keras.metrics.Recall(name="recall"), "accuracy"],
            weighted_metrics=["accuracy"],
        )
    kernel, bias = randomise(model).get_weights()
    truth, guess = Y == 1, (X @ kernel + bias)[:, 0] > 0
    result = tfcompat.evaluate_dataset(model, X, truth, sample_weight=weights)
    (weighted,) = set(result) - {"loss", "recall", "accuracy"}
    assert_close(
        [result["recall"], result["accuracy"], result[weighted]],
        [guess[truth].mean(), (guess == truth).mean(), np.average(guess == truth, weights=weights)],
    )


@pytest.mark.skipif(has.keras3, reason="Keras 3 has no add_metric")
def test_a_layers_own_metric():
    class Watch(layers.Layer):
        def call(self, x):
            self.add_metric(x[:, 0], name="first", aggregation="mean")
            return x

    with scope(2):
        model = classifier("sgd", Watch())
    assert_close(fit(model, X, Y, epochs=2).history["first"], [X[:, 0].mean()] * 2)


def test_stateful_rnn():
    def build():
        x = tf.keras.Input((5, 1), batch_size=4)
        model = tf.keras.Model(x, layers.SimpleRNN(1, stateful=True)(x))
        model.compile("sgd", "mse")
        return model

    assert_trains_like_keras(build, 1, X[:12, :, None], X[:12, :1], batch_size=4)


def test_frozen_batch_norm_keeps_its_statistics():
    model = classifier("sgd", layers.BatchNormalization(trainable=False))
    before = model.layers[1].get_weights()
    fit(model, X, Y)
    assert_close(model.layers[1].get_weights(), before, 0)


class TwoOptimizers(tf.keras.Model):
    """Keras's recipe for a GAN: no ``call``, its own ``compile``, and trackers."""

    def __init__(self, parts):
        super().__init__()
        self.parts = parts
        self.tracker = tf.keras.metrics.Mean(name="first_loss")

    def compile(self, optimizers):
        super().compile()
        self.optimizers = optimizers

    @property
    def metrics(self):
        return [self.tracker]

    def train_step(self, data):
        x, y = data
        for index in range(2):
            part = self.parts[index]
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean(tf.keras.losses.sparse_categorical_crossentropy(y, part(x)))
            gradients = tape.gradient(loss, part.trainable_weights)
            self.optimizers[index].apply_gradients(zip(gradients, part.trainable_weights))
            if index == 0:
                self.tracker.update_state(loss)
        return {"first_loss": self.tracker.result()}


def test_train_step_with_two_optimizers_and_a_tracker():
    parts = [softmax_regression(2) for _ in range(2)]
    with scope(2):
        model = TwoOptimizers(parts)
        model.compile([tf.keras.optimizers.SGD(rate) for rate in (0.5, 0.1)])
    history = fit(model, X[:5], Y[:5], epochs=2).history
    for part, rate in zip(parts, (0.5, 0.1)):
        start = reference.initial_weights()
        between = reference.sgd_step(start, X[:5], Y[:5], rate)
        assert_close(part.get_weights(), reference.sgd_step(between, X[:5], Y[:5], rate))
        if rate == 0.5:
            losses = [reference.scores(each, X[:5], Y[:5])["loss"] for each in (start, between)]
            assert_close(history, {"first_loss": losses})


class Extended(tf.keras.Model):
    def train_step(self, data):
        return {**super().train_step(data), "one": 1.0}

    def test_step(self, data):
        return {**super().test_step(data), "two": 2.0}


def test_steps_that_extend_the_default_ones():
    model = softmax_regression(2, cls=Extended)
    history = fit(model, X[:5], Y[:5], validation_data=(X[:5], Y[:5])).history
    weights = reference.sgd_step(reference.initial_weights(), X[:5], Y[:5], RATE)
    assert_close(model.get_weights(), weights)
    assert history["one"] == [1] and history["val_two"] == [2]
    assert_close(history["val_loss"], [reference.scores(weights, X[:5], Y[:5])["loss"]])


def test_a_model_without_a_loss():
    with scope(), pytest.raises(ValueError, match="no loss"):
        x = tf.keras.Input((5,))
        model = tf.keras.Model(x, layers.Dense(1)(x))
        model.compile("sgd")  # Up to 2.1, Keras refuses here.
        fit(model, X, Y)


class OldRecipe(tf.keras.Model):
    def train_step(self, data):
        x, y = data
        with tf.GradientTape() as tape:
            y_pred = self(x, training=True)
            loss = self.compiled_loss(y, y_pred, regularization_losses=self.losses)
        variables = self.trainable_variables
        self.optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables))
        self.compiled_metrics.update_state(y, y_pred)
        return {metric.name: metric.result() for metric in self.metrics}


class NewRecipe(tf.keras.Model):
    def train_step(self, data):
        x, y = data
        with tf.GradientTape() as tape:
            y_pred = self(x, training=True)
            loss = self.compute_loss(y=y, y_pred=y_pred)
        variables = self.trainable_variables
        self.optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables))
        for metric in self.metrics:
            metric.update_state(*((loss,) if metric.name == "loss" else (y, y_pred)))
        return {metric.name: metric.result() for metric in self.metrics}


@pytest.mark.parametrize("recipe", [OldRecipe, NewRecipe])
def test_the_steps_that_keras_2_and_keras_3_teach(recipe):
    model, weights = softmax_regression(2, l2=0.1, cls=recipe), reference.initial_weights()
    history = fit(model, X[:7], Y[:7]).history
    expected = reference.scores(weights, X[:7], Y[:7], l2=0.1)
    assert_close(history, {name: [value] for name, value in expected.items()})
    assert_close(model.get_weights(), reference.sgd_step(weights, X[:7], Y[:7], RATE, l2=0.1))


def test_gradient_accumulation():
    try:
        tf.keras.optimizers.SGD(gradient_accumulation_steps=2).gradient_accumulation_steps  # noqa: B018
    except (TypeError, ValueError, AttributeError):
        pytest.skip("this release's optimizers cannot accumulate gradients")

    def build():
        return classifier(tf.keras.optimizers.SGD(0.1, gradient_accumulation_steps=2))

    assert_trains_like_keras(build, 1)
    assert_trains_like_keras(build, 2)


class Penalty(layers.Layer):
    def call(self, x):
        self.add_loss(tf.reduce_mean(x**2))
        return x


def test_a_layers_loss_stays_its_replicas_own_across_batch_norm():
    with scope(2):
        x = tf.keras.Input((5,))
        model = tf.keras.Model(x, layers.BatchNormalization()(Penalty()(x)))
        model.compile("sgd", lambda y, y_pred: 0 * y_pred)
    assert_close(fit(model, X, X, batch_size=33).history["loss"], [(X**2).mean()])
