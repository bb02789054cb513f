"""In portable mode, Keras's own optimizers, layers and callbacks do what NumPy does."""

import numpy as np
import pytest
import tensorflow as tf
from scipy import ndimage

import tfcompat
from tests.support.keras import FEW, assert_close, fit, layers, randomise, scope
from tests.support.marks import later_lines, main_lines, only_on
from tests.support.portable import streams
from tfcompat._platform.tf import has

RANDOM = np.random.RandomState(0)
callbacks = tf.keras.callbacks


@pytest.fixture(autouse=True)
def portable(caplog):
    tfcompat.set_deterministic(5, ops=False, portable=True)
    yield
    assert [each.message for each in caplog.get_records("call") if each.name == "tfcompat"] == []


def site(place):
    return 5, 0, streams.CUSTOM_STEP, place


def adagrad(w, g, t, s):
    s["sum"] = s.get("sum", 0.1) + g**2
    return w - 0.001 * g / np.sqrt(s["sum"] + 0.01)


def adadelta(w, g, t, s):
    s["g"] = 0.95 * s.get("g", 0) + 0.05 * g**2
    step = g * np.sqrt((s.get("step", 0) + 0.01) / (s["g"] + 0.01))
    s["step"] = 0.95 * s.get("step", 0) + 0.05 * step**2
    return w - 0.001 * step


def adamax(w, g, t, s):
    s["m"], s["u"] = 0.9 * s.get("m", 0) + 0.1 * g, np.maximum(0.999 * s.get("u", 0), abs(g))
    return w - 0.001 * s["m"] / (1 - 0.9**t) / (s["u"] + 0.01)


def nadam(w, g, t, s):
    now, after = (0.9 * (1 - 0.5 * 0.96**step) for step in (t, t + 1))
    s["m"], s["v"] = 0.9 * s.get("m", 0) + 0.1 * g, 0.999 * s.get("v", 0) + 0.001 * g**2
    s["product"] = s.get("product", 1) * now
    ahead = after * s["m"] / (1 - s["product"] * after) + (1 - now) * g / (1 - s["product"])
    return w - 0.001 * ahead / (np.sqrt(s["v"] / (1 - 0.999**t)) + 0.01)


@only_on("1.13", "2.8", "2.15")
@pytest.mark.parametrize("name", ["Adagrad", "Adadelta", "Adamax", "Nadam"])
def test_optimizers_with_their_default_rate(name):
    x, y = RANDOM.normal(size=(8, 3)), RANDOM.normal(size=(8, 1))
    with scope(2 if name == "Nadam" else 1):
        model = tf.keras.Sequential([layers.Dense(1, kernel_initializer="zeros", input_shape=(3,))])
        model.compile(getattr(tf.keras.optimizers, name)(epsilon=0.01), "mse")
    fit(model, x, y, batch_size=8, epochs=12)
    weights, slots, ones = np.zeros((4, 1)), {}, np.c_[x, np.ones(8)]
    for step in range(1, 13):
        weights = globals()[name.lower()](weights, ones.T @ (ones @ weights - y) / 4, step, slots)
    np.testing.assert_allclose(np.vstack(model.get_weights()), weights, rtol=1e-4)


def test_hard_sigmoid_has_todays_slope_and_a_saved_one_keeps_its_own():
    x = np.float32([[-4, -1, 2, 2.8]])
    plain = tf.keras.Sequential([layers.Activation("linear", input_shape=(4,))]).to_json()
    loaded = tf.keras.models.model_from_json(plain.replace('"linear"', '"hard_sigmoid"'))
    direct = layers.Lambda(lambda x: tf.keras.activations.hard_sigmoid(x))
    made = [layers.Activation("hard_sigmoid"), layers.Activation(tf.keras.activations.hard_sigmoid)]
    found = [tf.keras.backend.get_value(each(tf.constant(x))) for each in (*made, direct, loaded)]
    slopes = [6, 6, 6, 6 if has.keras3 else 5]
    assert_close(found, [np.clip(x / each + 0.5, 0, 1) for each in slopes])


def test_recurrent_layers_have_todays_gates():
    made = [layers.LSTM(2), layers.GRU(2), layers.ConvLSTM2D(2, 1), layers.GRUCell(2)]
    assert {each.get_config()["recurrent_activation"] for each in made} == {"sigmoid"}
    assert made[1].get_config()["reset_after"]
    assert layers.LSTM(2, "tanh", "relu").get_config()["recurrent_activation"] == "relu"


@main_lines
def test_conv_lstm_drops_the_same_units_at_each_time_step():
    x = RANDOM.normal(size=(3, 4, 3, 3, 2))
    with scope(2):
        layer = layers.ConvLSTM2D(2, 1, strides=2, dropout=0.3, recurrent_dropout=0.4)
        layer(tf.keras.Input(x.shape[1:]))
        found = tfcompat.run_replica(lambda x: layer(x, training=True), batch=x, reduce="concat")
    kernel, recurrent, bias = layer.get_weights()
    x = (x * streams.mask(site(0), 0, (3, 1, 3, 3, 2), 0.3))[:, :, ::2, ::2]
    state = carry = np.zeros((3, 2, 2, 2))
    for step in range(4):
        kept = state * streams.mask(site(0), 0, state.shape, 0.4, part=1)
        gates = np.split(x[:, step] @ kernel[0, 0] + kept @ recurrent[0, 0] + bias, 4, axis=-1)
        enter, stay, _, leave = (1 / (1 + np.exp(-each)) for each in gates)
        carry = stay * carry + enter * np.tanh(gates[2])
        state = leave * np.tanh(carry)
    assert_close(np.asarray(found), state)


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


@later_lines
@pytest.mark.skipif(not hasattr(layers, "MultiHeadAttention"), reason="it came with 2.4")
def test_dropout_in_attention():
    x = RANDOM.normal(size=(5, 4, 3))
    with scope(2):
        plain, heads = layers.Attention(dropout=0.3), layers.MultiHeadAttention(1, 3, dropout=0.4)
        start = tf.keras.Input((4, 3))
        randomise(tf.keras.Model(start, heads(start, start)))

        def step(x):
            return plain([x, x], training=True), heads(x, x, training=True)

        found = tfcompat.run_replica(step, batch=x, reduce="concat")
    weights = [np.squeeze(each) for each in heads.get_weights()]
    query, key, value = (x @ weights[at] + weights[at + 1] for at in (0, 2, 4))
    scores = softmax(query @ key.transpose(0, 2, 1) / np.sqrt(3))
    expected = [
        softmax(x @ x.transpose(0, 2, 1)) * streams.mask(site(0), 0, (5, 4, 4), 0.3) @ x,
        scores * streams.mask(site(1), 0, (5, 4, 4), 0.4) @ value @ weights[6] + weights[7],
    ]
    assert_close(list(map(np.asarray, found)), expected)


def moved(images, matrices, shifts):
    """Each pixel is taken from ``matrix @ place + shift``, as seen from the middle."""
    middle = (np.array(images.shape[1:3]) - 1) / 2
    places = np.indices(images.shape[1:3]).reshape(2, -1).T - middle
    results = []
    for image, matrix, shift in zip(images, matrices, shifts):
        sources = (places @ np.transpose(matrix) + shift + middle).T
        padded = np.pad(image[..., 0], 12, "symmetric")
        results.append(ndimage.map_coordinates(padded, sources + 12, order=1).reshape(image.shape))
    return np.array(results)


@later_lines
@pytest.mark.skipif(not hasattr(layers, "RandomFlip"), reason="these names came with 2.6")
def test_random_image_layers():
    x = RANDOM.uniform(0, 255, (5, 4, 6, 1))
    with scope(FEW):
        made = [layers.RandomFlip("horizontal"), layers.RandomRotation(0.2)]
        made += [layers.RandomZoom((0.1, 0.4)), layers.RandomTranslation(0.3, (0.0, 0.2))]
        made += [layers.RandomContrast(0.5), layers.RandomCrop(2, 3), layers.RandomWidth((0.5, 1))]
        made += [layers.RandomBrightness(0.2)] if hasattr(layers, "RandomBrightness") else []

        def step(x):
            return [each(x, training=True) for each in made], made[5](x, training=False)

        found, middle = tfcompat.run_replica(step, batch=x, reduce="concat")

    def draw(place, lowest, highest, part=0):
        return lowest + (highest - lowest) * streams.uniform(site(place), 0, (5, 1, 1, 1), part)

    still, angles = np.zeros((5, 2)), 2 * np.pi * draw(1, -0.2, 0.2).ravel()
    shifts = -np.c_[4 * draw(3, -0.3, 0.3).ravel(), 6 * draw(3, 0, 0.2, 1).ravel()]
    top, left = (streams.uniform(site(5), 0, (1, 2))[0] * [3, 4]).astype(int)
    mean = x.mean((1, 2), keepdims=True)
    expected = [
        np.where(draw(0, 0, 1, part=1) < 0.5, x[:, :, ::-1], x),
        moved(x, [[[np.cos(a), np.sin(a)], [-np.sin(a), np.cos(a)]] for a in angles], still),
        moved(x, [np.eye(2) * each for each in draw(2, 1.1, 1.4).ravel()], still),
        moved(x, [np.eye(2)] * 5, shifts),
        np.clip(mean + (x - mean) * draw(4, 0.5, 1.5), 0, 255),
        x[:, top : top + 2, left : left + 3],
        tf.image.resize(x, [4, int(6 * draw(6, 1.5, 2).ravel()[0])]).numpy(),
        np.clip(x + 255 * draw(7, -0.2, 0.2), 0, 255),
    ]
    assert_close(
        [np.asarray(each) / 255 for each in found], [n / 255 for n in expected[: len(made)]]
    )
    assert_close(np.asarray(middle), x.reshape(5, 2, 2, 3, 2, 1).mean((2, 4)))


class Scripted(callbacks.Callback):
    """Logs given values, and sets the one weight to the epoch's number."""

    def __init__(self, name, values):
        super().__init__()
        self.name, self.values = name, values

    def on_epoch_end(self, epoch, logs):
        logs[self.name] = self.values[epoch]
        self.model.set_weights([np.full((1, 1), epoch)])


def test_callbacks_decide_alike():
    with scope():
        model = tf.keras.Sequential([layers.Dense(1, use_bias=False, input_shape=(1,))])
        model.compile(tf.keras.optimizers.SGD(1.0), "mse")

    def run(callback, values):
        """The number of epochs, and the epoch whose weights are left."""
        both = [Scripted(callback.monitor, values), callback]
        history = fit(model, np.zeros((1, 1)), np.zeros((1, 1)), epochs=len(values), callbacks=both)
        return len(history.epoch), int(model.get_weights()[0][0, 0])

    stopping = callbacks.EarlyStopping
    best = stopping("error", patience=2, restore_best_weights=True)
    assert run(best, [3, 1, 2]) == (3, 1)  # The best weights come back without a stop too.
    assert run(best, [9, 8, 8, 8, 1]) == (4, 1)  # A second fit starts afresh.
    assert run(stopping("error"), [3, 2, 1, 1, 0]) == (4, 3)
    assert run(stopping("error", patience=2, baseline=1), [5, 4, 3, 3, 0]) == (4, 3)
    assert run(stopping("val_precision", patience=1, min_delta=0.1), [0.1, 0.5, 0.55, 1]) == (3, 2)
    assert run(stopping("val_precision", patience=1, mode="min"), [0.5, 0.1, 0.2, 0]) == (3, 2)

    run(callbacks.ReduceLROnPlateau("auc", factor=0.5, patience=1), [0.1, 0.2, 0.3, 0.2, 0.1])
    settings = model.optimizer.get_config()
    assert settings.get("learning_rate", settings.get("lr")) == 0.25


@pytest.mark.skipif(has.optimizers_build_once, reason="these optimizers have no decay")
def test_decay_starts_after_the_first_step():
    with scope():
        model = tf.keras.Sequential([layers.Dense(1, None, False, "zeros", input_shape=(1,))])
        model.compile(tf.keras.optimizers.SGD(1.0, decay=1.0), "mae")
    fit(model, np.ones((3, 1)), np.full(3, 9.0), batch_size=1)
    assert_close(model.get_weights(), [[[1 + 1 / 2 + 1 / 3]]])
    assert tf.keras.backend.get_value(model.optimizer.iterations) == 3
