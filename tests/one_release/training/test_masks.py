"""Padding changes nothing behind a recurrent layer. The reference is plain Keras without it."""

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.support.keras import assert_close, fit, layers, scope
from tfcompat._common.state import state
from tfcompat._keras2 import switch
from tfcompat._platform.tf import has

on_3_16 = pytest.mark.skipif(has.recurrent_layers_pass_masks, reason="Keras does this by itself")

SHORT = np.array([[1, 2], [3, 1]], "int32")
PADDED = np.pad(SHORT, [(0, 0), (0, 2)], "constant")


class Subclassed(tf.keras.Model):
    def __init__(self):
        super().__init__()
        self.first, self.last = layers.GRU(2, return_sequences=True), layers.SimpleRNN(1)

    def call(self, x):
        return self.last(self.first(x))


def tangled(subclassed=False):
    """Each output has lost its mask in another way."""
    x = tf.keras.Input((None,), dtype="int32")
    words = layers.Embedding(4, 2, mask_zero=True)(x)
    steps, _ = layers.SimpleRNN(2, return_sequences=True, return_state=True)(words)
    both = layers.Bidirectional(layers.SimpleRNN(1, return_sequences=True))(words)
    joined = layers.Concatenate()([words, steps])
    nested = tf.keras.Sequential([layers.TimeDistributed(layers.Dense(2)), layers.Dense(2)])
    sequences = [steps, both, joined, nested(words), layers.Attention()([words, steps])]
    sequences.append(layers.MultiHeadAttention(1, 2)(joined, joined))
    sequences.append(layers.Add()([steps, layers.MultiHeadAttention(1, 2)(steps, steps)]))
    outputs = [layers.GlobalAveragePooling1D()(each) for each in sequences]
    outputs += [Subclassed()(words)] if subclassed else []
    return drawn(tf.keras.Model(x, outputs))


def drawn(model):
    random = np.random.RandomState(1)
    model.set_weights([random.normal(size=each.shape) for each in model.get_weights()])
    return model


def as_written(model, x):
    return [each.numpy() for each in model(x)]


@pytest.fixture
def keras2_behavior():
    yield tfcompat.enable_keras2_behavior
    state.reset(switch.Behavior)


@on_3_16
def test_a_model_that_was_built_outside_any_scope():
    model = tangled(subclassed=True)
    expected = as_written(model, SHORT)
    assert_close(tfcompat.predict_dataset(model, PADDED), expected)
    strategy = tf.distribute.get_strategy()
    found = tfcompat.run_replica(model, batch=PADDED, reduce="concat", strategy=strategy)
    assert_close(found, expected)
    assert not np.allclose(as_written(model, PADDED)[0], expected[0])  # Plain Keras is left alone.


@on_3_16
def test_a_loaded_model_and_keras_2s_behavior(tmp_path, keras2_behavior):
    model, path = tangled(), str(tmp_path / "model.keras")
    expected = as_written(model, SHORT)
    model.save(path)
    for load in (tf.keras.models.load_model, tfcompat.load_model):
        assert_close(tfcompat.predict_dataset(load(path), PADDED), expected)
    keras2_behavior()
    for each in (model, tf.keras.models.load_model(path), tangled()):
        assert_close(as_written(each, PADDED), expected)


@on_3_16
def test_a_mask_that_the_user_passes_is_kept():
    x = tf.keras.Input((None,), dtype="int32")
    steps = layers.SimpleRNN(2, return_sequences=True)(layers.Embedding(4, 2, mask_zero=True)(x))
    mean = layers.GlobalAveragePooling1D()(steps, mask=tf.keras.ops.not_equal(x, 1))
    model = drawn(tf.keras.Model(x, mean))
    assert_close(tfcompat.predict_dataset(model, PADDED), model(PADDED).numpy())


@on_3_16
def test_a_stateful_layer_that_returns_its_states():
    x = tf.keras.Input((2, 1), batch_size=2)
    inner = layers.SimpleRNN(1, stateful=True, return_state=True)
    model = tf.keras.Model(x, layers.Bidirectional(inner)(x))
    expected = as_written(model, SHORT[..., None] * 1.0)
    model.layers[1].reset_state()
    assert_close(tfcompat.predict_dataset(model, SHORT[..., None] * 1.0), expected)


@on_3_16
@pytest.mark.parametrize("replicas", [1, 2])
def test_the_update_the_loss_and_the_metrics(replicas):
    def tagger():
        stack = [layers.Embedding(4, 2, mask_zero=True), layers.LSTM(2, return_sequences=True)]
        model = tf.keras.Sequential([tf.keras.Input((None,)), *stack, layers.Dense(1)])
        model.compile(tf.keras.optimizers.SGD(0.1), "mse", metrics=["mae"])
        return drawn(model)

    plain = tagger()
    expected = plain.fit(SHORT, SHORT[..., None], verbose=0).history
    with scope(replicas):
        model = tagger()
    assert_close(fit(model, PADDED, PADDED[..., None]).history, expected)
    assert_close(model.get_weights(), plain.get_weights())


def test_a_decoder_that_is_given_its_state():
    with scope():
        x = tf.keras.Input((None,), dtype="int32")
        words = layers.Embedding(4, 2, mask_zero=True)(x)
        _, state = layers.SimpleRNN(2, return_state=True)(words)
        model = drawn(tf.keras.Model(x, layers.SimpleRNN(2)(words, initial_state=state)))
    expected = model.predict(SHORT, verbose=0)
    assert_close(tfcompat.predict_dataset(model, PADDED), expected)
