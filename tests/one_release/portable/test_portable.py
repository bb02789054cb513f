"""Portable mode gives, on every release, what NumPy computes from the documented streams."""

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.support import cases, reference
from tests.support.keras import FEW, assert_close, fit, layers, randomise, scope, softmax_regression
from tests.support.logs import warnings_in
from tests.support.portable import streams
from tfcompat._platform.patching import sites
from tfcompat._platform.tf import has

initializers = tf.keras.initializers
X, Y = reference.data(11)


@pytest.fixture(autouse=True)
def portable():
    tfcompat.set_deterministic(5, ops=False, portable=True)


def kernel(initializer, inputs=200, units=100):
    layer = layers.Dense(units, kernel_initializer=initializer)
    layer(tf.keras.Input((inputs,)))
    return layer.get_weights()[0]


def test_initializers_keep_their_distributions():
    for initializer, mean, deviation, limit in [
        ("glorot_uniform", 0, np.sqrt(2 / 300), np.sqrt(6 / 300)),
        ("glorot_normal", 0, np.sqrt(2 / 300), 2.28 * np.sqrt(2 / 300)),
        ("he_normal", 0, 0.1, 0.228),
        ("lecun_uniform", 0, np.sqrt(1 / 200), np.sqrt(3 / 200)),
        (initializers.VarianceScaling(4, "fan_out", "untruncated_normal"), 0, 0.2, np.inf),
        (initializers.RandomUniform(1, 3), 2, np.sqrt(1 / 3), 1),
        (initializers.RandomNormal(1, 2), 1, 2, np.inf),
        (initializers.TruncatedNormal(1, 2), 1, 2 * 0.88, 4),
    ]:
        values = kernel(initializer) - mean
        assert abs(values.mean()) < 0.03 * deviation and abs(values.std() / deviation - 1) < 0.02
        assert min(0.98 * limit, 3 * deviation) < np.abs(values).max() <= limit * 1.000001
    columns = kernel(initializers.Orthogonal(2.0))
    assert_close(columns.T @ columns, 4 * np.eye(100))
    assert (kernel(initializers.Constant(3.0)) == 3).all()


def test_an_initializers_own_seed_decides_alone():
    expected = np.random.RandomState([9, 4]).uniform(-1, 1, (3, 2))
    for seed in (5, 6):
        tfcompat.set_deterministic(seed, ops=False, portable=True)
        assert_close(kernel(initializers.RandomUniform(-1, 1, seed=9), 3, 2), expected, 1e-6)


def test_a_subclassed_model_draws_each_weight_once():
    class Two(tf.keras.Model):
        def __init__(self):
            super().__init__()
            self.first, self.second = layers.Dense(5), layers.Dense(5)

        def call(self, x):
            return self.second(self.first(x))

    model, draw = Two(), streams.Weights(5)
    tfcompat.predict_dataset(model, X)
    assert_close(model.get_weights()[::2], [draw.glorot(5, 5), draw.glorot(5, 5)], 1e-6)


def test_noise_layers(replicas):
    x = np.random.RandomState(0).normal(size=(11, 4, 3))
    with scope(min(replicas, FEW)) as strategy:
        shared, seeded = layers.Dropout(0.4), layers.Dropout(0.5, seed=9)
        noisy = [shared, seeded, shared, layers.SpatialDropout1D(0.3), layers.GaussianNoise(0.7)]
        noisy += [layers.GaussianDropout(0.2), layers.AlphaDropout(0.1)]
        noisy += [layers.TimeDistributed(layers.Dropout(0.5)), layers.Dropout(0.5, (1, 4, 1))]
        noisy[-2](tf.keras.Input((4, 3)))  # On 1.13 it would insist on its first batch's size.

    def step(x):
        return [layer(x, training=True) for layer in noisy], shared(x, training=False)

    def site(place):
        return 5, 0, streams.CUSTOM_STEP, place

    for number, rows in enumerate([x, x, x[:2]]):  # The last has fewer rows than replicas.
        found, idle = tfcompat.run_replica(step, batch=rows, reduce="concat", strategy=strategy)
        shape, floor = rows.shape, -1.7580993408473766
        alpha = np.where(streams.uniform(site(5), number, shape) >= 0.1, rows, floor)
        expected = [
            rows * streams.mask(site(0), number, shape, 0.4),
            rows * streams.mask((9, 1, streams.CUSTOM_STEP, 0), number, shape, 0.5),
            rows * streams.mask(site(1), number, shape, 0.4),
            rows * streams.mask(site(2), number, (len(rows), 1, 3), 0.3),
            rows + 0.7 * streams.normal(site(3), number, shape),
            rows * (1 + 0.5 * streams.normal(site(4), number, shape)),
            (alpha - 0.1 * floor) / np.sqrt(0.9 * (1 + 0.1 * floor**2)),
            rows * streams.mask(site(6), number, (len(rows) * 4, 3), 0.5).reshape(shape),
            rows * streams.mask(site(7), number, (1, 4, 1), 0.5),
        ]
        assert_close([*map(np.asarray, found), np.asarray(idle)], [*expected, rows])


def test_a_call_outside_our_steps():
    dropout, ones = layers.Dropout(0.5), tf.ones((3, 20))
    for count in range(2):
        found = tf.keras.backend.get_value(tf.identity(dropout(ones, training=True)))
        assert_close(found, streams.mask((5, 0, streams.ELSEWHERE), count, (3, 20), 0.5))


def branching(replicas):
    with scope(replicas):
        x = tf.keras.Input((5,))
        deep = layers.Dropout(0.5)(layers.Activation("linear")(x))
        model = tf.keras.Model(
            x, layers.Dense(1)(layers.concatenate([layers.Dropout(0.2)(x), deep]))
        )
        model.compile(tf.keras.optimizers.SGD(0.0), "mae")
    return model


def test_branches_draw_in_one_order():
    model = branching(1)
    masks = [streams.mask((5, 0, 0, at), 0, X.shape, rate) for at, rate in enumerate((0.2, 0.5))]
    expected = np.abs(np.hstack([X * mask for mask in masks]) @ model.get_weights()[0]).mean()
    assert_close(fit(model, X, 0 * X[:, :1]).history["loss"], [expected])


def test_losses_are_weighted_and_averaged_alike(replicas):
    """Weights count against the rows, activity by rows, and each batch of an epoch by its rows."""
    with scope(min(replicas, FEW)):
        x = tf.keras.Input((5,))
        penalised = layers.Dense(1, name="a", activity_regularizer=tf.keras.regularizers.l2(0.1))
        model = tf.keras.Model(x, [penalised(x), layers.Dense(1, name="b")(x)])
        model.compile(tf.keras.optimizers.SGD(0.0), ["mae", "mae"], loss_weights=[1.0, 0.25])
    weights, (a, b) = np.linspace(1, 3, 11), (X @ k for k in model.get_weights()[::2])
    history = fit(model, X, [0 * a] * 2, sample_weight=[weights] * 2, batch_size=8).history
    first, second = ((np.abs(each[:, 0]) * weights).mean() for each in (a, b))
    total = first + 0.25 * second + 0.1 * (a**2).mean()
    assert_close(history, {"loss": [total], "a_loss": [first], "b_loss": [second]})


def test_a_masked_loss_is_a_mean_over_the_unmasked_steps(replicas):
    tokens = np.arange(1, 5) * (np.arange(4) <= Y[:, None])
    with scope(min(replicas, 2)):
        x = tf.keras.Input((4,), dtype="int32")
        hidden = layers.SimpleRNN(1, return_sequences=True)(
            layers.Embedding(5, 1, mask_zero=True)(x)
        )
        model = tf.keras.Model(x, hidden)
        model.compile("sgd", "mae")
    table, kernel, recurrent, bias = (each.ravel() for each in randomise(model).get_weights())
    states = [np.zeros(11)]
    for column in tokens.T:
        states.append(np.tanh(table[column] * kernel + states[-1] * recurrent + bias))
    loss = tfcompat.evaluate_dataset(model, tokens, np.zeros((11, 4, 1)))["loss"]
    assert_close([loss], [np.array(states[1:]).T[tokens > 0].mean()])


def test_a_confident_mistake_still_has_its_gradient():
    model = softmax_regression()
    fit(model, X * 30, Y)
    assert_close(
        model.get_weights(), reference.sgd_step(reference.initial_weights(), X * 30, Y, 0.5), 1e-4
    )


def test_what_is_not_covered_is_named(caplog):
    def said(action):
        caplog.clear()
        action()
        return " ".join(warnings_in(caplog))

    assert "Dataset.shuffle" in said(lambda: tf.data.Dataset.range(3).shuffle(3))
    with scope():
        assert "normal" in said(lambda: tfcompat.run_replica(lambda: tf.random.normal([])))
        assert said(lambda: tfcompat.run_replica(lambda: tf.random.normal([1]))) == ""  # Once.
        model = tf.keras.Sequential([layers.Dense(3, "hard_sigmoid", input_shape=(5,))])
        model.compile("adagrad", "mse")
    assert said(lambda: fit(model, X, X[:, :3])) == ""
    assert "Use tfcompat.fit_dataset" in said(lambda: model.fit(X, X[:, :3], verbose=0))
    if hasattr(layers, "RandomInvert"):
        invert, images = layers.RandomInvert(0.5), np.ones((2, 3, 3, 1), "float32")
        assert "RandomInvert draws" in said(lambda: invert(images, training=True))


def test_dropout_in_a_loop_is_left_to_keras_and_named(caplog):
    dropout = layers.Dropout(0.5)

    def step(x):
        return tf.map_fn(lambda row: dropout(row, training=True), x)

    with scope():
        masks = np.asarray(tfcompat.run_replica(step, (np.ones((2, 64)),), reduce="concat"))
    assert not np.array_equal(*masks) and "Dropout draws" in warnings_in(caplog)[0]


def test_a_model_from_before_is_named(caplog):
    tfcompat.set_deterministic(5, ops=False)
    model = softmax_regression()
    report = tfcompat.set_deterministic(5, ops=False, portable=True)
    fit(model, X, Y)
    assert "built before" in warnings_in(caplog)[0]
    assert "rounding" in str(report).split("Not covered")[1] and "streams v1" in str(report)


def hooked():
    classes = [
        layers.Dropout,
        layers.LSTM,
        layers.RNN,
        tf.keras.Model,
        initializers.VarianceScaling,
    ]
    names = ("__init__", "__call__", "call", "fit")
    return [getattr(cls, name, None) for cls in classes for name in names]


def test_leaving_portable_mode_leaves_no_hook(caplog):
    model = branching(1)
    portable_loss, during = fit(model, X, X[:, :1]).history["loss"], hooked()
    tfcompat.set_deterministic(5, ops=False)
    assert hooked() != during
    files = [each.__code__.co_filename for each in hooked() if hasattr(each, "__code__")]
    assert sites.__file__ not in files
    assert not np.allclose(kernel("glorot_uniform", 3, 2), streams.Weights(5).glorot(3, 2))
    assert fit(model, X, X[:, :1]).history["loss"] != portable_loss


def load(path):
    model = tf.keras.models.load_model(path)
    return model.to_json(), model.predict(X, verbose=0)


def test_the_model_loads_without_portable_mode(tmp_path, fresh):
    with scope():
        first = [layers.Dense(4, input_shape=(5,)), layers.Dropout(0.5)]
        model = tf.keras.Sequential(
            [*first, layers.BatchNormalization(), layers.Dense(3, "softmax")]
        )
        model.compile("rmsprop", cases.SPARSE)
    fit(model, X, Y)
    path = str(tmp_path / ("model.keras" if has.keras3 else "model.h5"))
    model.save(path)
    config, predictions = fresh(load, path)
    assert "tfcompat" not in config
    assert_close(predictions, tfcompat.predict_dataset(model, X))
    if not (has.sessions or has.keras3):  # Keras 2 exports each layer's training mode too.
        tf.saved_model.save(model, str(tmp_path / "exported"))
