"""A pin set counts if it is what is installed, and plain Keras works with it."""

import os

import numpy as np
import pytest
import tensorflow as tf

from tests.support.keras import assert_close, layers
from tfcompat._platform.tf import has
from tfcompat._releases import RELEASES


@pytest.mark.skipif("TFCOMPAT_RELEASE" not in os.environ, reason="only tox names a release")
def test_the_environment_is_the_one_in_the_table():
    (release,) = [each for each in RELEASES if each.name == os.environ["TFCOMPAT_RELEASE"]]
    assert tf.__version__ == release.version
    assert tf.keras.Model.__module__.startswith("tf_keras") == release.legacy_keras
    assert f"numpy=={np.__version__}" in release.pins.read_text().split()


def test_plain_keras_trains_an_lstm_and_round_trips_it(tmp_path):
    x = np.random.RandomState(0).normal(size=(8, 3, 2)).astype("float32")
    model = tf.keras.Sequential([layers.LSTM(2, input_shape=(3, 2))])
    model.compile(tf.keras.optimizers.SGD(0.1), "mse")
    losses = [float(model.train_on_batch(x, x[:, 0])) for _ in range(3)]
    assert losses[-1] < losses[0]
    path = str(tmp_path / "model.h5")
    model.save(path)
    assert_close(tf.keras.models.load_model(path, compile=False).get_weights(), model.get_weights())


def absolute(x):
    if x < 0:
        x = -x
    return x


def test_autograph_converts():
    result = tf.autograph.to_graph(absolute)(tf.constant(-2.0))
    assert (tf.compat.v1.Session().run(result) if has.sessions else result.numpy()) == 2
