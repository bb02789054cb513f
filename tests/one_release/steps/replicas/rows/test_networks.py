"""Usual networks stay split, and an ordinary loss makes the replicas exchange nothing new."""

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.support.coupling import RATE, X, Y, differing_layers, network, trained
from tests.support.keras import FEW, assert_close, fit, layers, scope
from tests.support.logs import warnings_in
from tests.support.marks import later_lines, newest_line, only_on
from tests.support.sums import both_sums
from tfcompat._platform.tf import has
from tfcompat._steps.replicas.rows.exchange import Exchange

pytestmark = both_sums

_random = np.random.RandomState(3)
WORDS = _random.randint(1, 7, (23, 4)) * (np.arange(4) < _random.randint(1, 5, (23, 1)))
TAGS = _random.randint(0, 3, (23, 4, 1))


def images():
    model = network(
        layers.Dense(16),
        layers.Reshape((4, 4, 1)),
        layers.Conv2D(2, 2, padding="same", dilation_rate=2),
        layers.MaxPool2D(),
        layers.Conv2DTranspose(2, 2),
        layers.UpSampling2D(),
        layers.GlobalAveragePooling2D(),
        metrics=["mae"],
    )
    return model, X, Y


def tagger():
    words = tf.keras.Input((None,), dtype="int32")
    hidden = layers.Embedding(7, 3, mask_zero=True)(words)
    recurrent = layers.GRU(2, return_sequences=True)
    recurrent.supports_masking = True  # Keras 3.16 would drop the mask in the reference.
    hidden = recurrent(hidden)
    model = tf.keras.Model(words, layers.Dense(3, activation="softmax")(hidden))
    model.compile(tf.keras.optimizers.SGD(RATE), "sparse_categorical_crossentropy")
    return model, WORDS, TAGS


def attention():
    x = tf.keras.Input((3,))
    tokens = layers.Reshape((2, 3))(layers.Dense(6)(x))
    mixed = layers.LayerNormalization()(layers.MultiHeadAttention(2, 2)(tokens, tokens) + tokens)
    model = tf.keras.Model(x, layers.Dense(2, "sigmoid")(mixed[:, 0]))
    model.compile(
        tf.keras.optimizers.SGD(RATE), "binary_crossentropy", metrics=[tf.keras.metrics.AUC()]
    )
    return model, X, Y.round()


@later_lines
@pytest.mark.parametrize(
    ("case", "exchanges"),
    [
        (images, False),
        pytest.param(tagger, True, marks=newest_line),  # The mean is over all unmasked steps.
        pytest.param(
            attention,
            has.keras3,
            marks=pytest.mark.skipif(not has.all_gather, reason="the layer is new in 2.4"),
        ),
    ],
)
def test_usual_networks(case, exchanges, caplog, monkeypatch):
    _, x, y = case()
    gathered, summed = [], []
    for name, calls in (("_gathered", gathered), ("_sum", summed)):
        monkeypatch.setattr(Exchange, name, noting(getattr(Exchange, name), calls))
    plain, _ = trained(lambda: case()[0], 0, x, y)
    model, _ = trained(lambda: case()[0], 2, x, y)
    assert differing_layers(model, plain) == [] and warnings_in(caplog) == []
    assert gathered == []
    # Keras 3 keeps the whole state of a metric on each replica.
    assert exchanges or [name for name in summed if not (has.keras3 and "dd" in name)] == []
    assert_close([tfcompat.predict_dataset(model, x, batch_size=12)], [plain.predict(x, verbose=0)])


def noting(method, calls):
    def call(exchange, tensor, *args, **kwargs):
        calls.append(tensor.name)
        return method(exchange, tensor, *args, **kwargs)

    return call


@only_on("2.15")
@pytest.mark.skipif(not has.text_vectorization, reason="these layers are new in 2.6")
def test_adapted_layers(caplog):
    texts = np.array([[" ".join("abcdefg"[word] for word in row)] for row in WORDS], object)

    def build():
        words, scaling = layers.TextVectorization(output_sequence_length=3), layers.Normalization()
        words.adapt(texts)
        scaling.adapt(X * 3 + 1)
        inputs = [tf.keras.Input((1,), dtype="string"), tf.keras.Input((3,))]
        embedded = layers.Flatten()(layers.Embedding(9, 2)(words(inputs[0])))
        model = tf.keras.Model(
            inputs, layers.Dense(2)(layers.concatenate([embedded, scaling(inputs[1])]))
        )
        model.compile(tf.keras.optimizers.SGD(RATE), "mse")
        return model

    plain, expected = trained(build, 0, [tf.constant(texts), X], Y)
    model, history = trained(build, FEW, [texts, X], Y)
    assert_close(history, expected)
    assert_close(model.layers[-1].get_weights(), plain.layers[-1].get_weights())
    assert warnings_in(caplog) == []


@only_on("2.15")
def test_weights_go_from_replicas_to_a_file_and_back(tmp_path):
    def build(replicas):
        with scope(replicas):
            return network(layers.BatchNormalization(), layers.Dropout(0.1), metrics=["mae"])

    path, model = str(tmp_path / "model.weights.h5"), build(2)
    fit(model, X, Y)
    model.save_weights(path)
    for other in (build(2), build(1)):
        other.load_weights(path)
        assert_close(other.get_weights(), model.get_weights(), 0)
