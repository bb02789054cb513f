"""The libraries of the time. The figures are those that the real releases printed."""

import numpy as np
import pytest

from tests.support.behaving import behaving_as, run_script
from tests.support.marks import newest_line, only_on

STANDALONE = """
    import numpy as np
    np.random.seed(3)
    import keras
    from keras.layers import BatchNormalization, Dense, Dropout
    from keras.layers.recurrent import LSTM

    stack = [LSTM(3, input_shape=(4, 2), dropout=0.2), BatchNormalization(), Dropout(0.3), Dense(1)]
    model = keras.Sequential(stack)
    model.compile("rmsprop", "mse")
    x, y = np.random.rand(16, 4, 2), np.random.rand(16)
    losses = model.fit(x, y, 8, nb_epoch=2, verbose=0).history["loss"]
    model.save("model.h5")
    assert np.allclose(keras.models.load_model("model.h5").predict(x), model.predict(x))
    result = [keras.__version__, [float(each) for each in losses]]
"""
SESSION = """
    import numpy as np
    import tensorflow as tf
    from tensorflow.contrib import crf, rnn, slim

    tf.set_random_seed(7)
    images, keep = tf.placeholder(tf.float32, (None, 4, 4, 1)), tf.placeholder(tf.float32)
    hidden = tf.layers.flatten(tf.layers.conv2d(images, 2, 3, activation=tf.nn.relu))
    hidden = tf.nn.dropout(hidden + tf.random_uniform([8]), keep)
    start = tf.contrib.layers.xavier_initializer()
    hidden = slim.fully_connected(hidden, 6, weights_initializer=start)
    steps, _ = tf.nn.dynamic_rnn(rnn.GRUCell(2), tf.reshape(hidden, [-1, 3, 2]), dtype=tf.float32)
    likelihood, _ = crf.crf_log_likelihood(steps, tf.constant([[0, 1, 1]] * 2), tf.constant([3, 3]))
    loss = -tf.reduce_mean(likelihood)
    rate = tf.contrib.training.HParams(rate=0.1).rate
    step = tf.train.AdamOptimizer(rate).minimize(loss)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        feed = {images: np.arange(32).reshape(2, 4, 4, 1) / 32, keep: 0.8}
        result = [float(session.run([loss, step], feed)[0]) for _ in range(3)]
        tf.train.Saver().save(session, "./model")
"""


@only_on("2.15")
@pytest.mark.parametrize(
    "line, version, losses",
    [("1.13", "2.2.4", [0.344011, 0.305105]), ("2.1", "2.3.1", [0.322561, 0.316382])],
)
def test_standalone_keras_is_the_real_one(tmp_path, line, version, losses):
    found = run_script(tmp_path, STANDALONE, **behaving_as(line))
    assert found[0] == version
    np.testing.assert_allclose(found[1], losses, rtol=1e-4)


@only_on("2.15")
def test_a_seeded_session_with_contrib(tmp_path):
    found = run_script(tmp_path, SESSION, **behaving_as("1.15"))
    np.testing.assert_allclose(found, [1.089961, 0.859250, 0.556934], rtol=1e-4)


@newest_line
def test_addons_hub_and_feature_columns(tmp_path):
    code = """
        import numpy as np
        import tensorflow as tf
        import tensorflow_addons as tfa
        import tensorflow_hub as hub

        module = tf.Module()
        module.__call__ = tf.function(lambda x: 2 * x, input_signature=[tf.TensorSpec((None, 1))])
        tf.saved_model.save(module, "module")
        features = tf.keras.layers.DenseFeatures([tf.feature_column.numeric_column("age")])
        dense = tf.keras.layers.Dense(1, use_bias=False, kernel_initializer="ones")
        model = tf.keras.Sequential([features, hub.KerasLayer("module"), dense])
        model.compile(tfa.optimizers.SGDW(weight_decay=0.5, lr=0.01), "mse")
        model.fit({"age": np.ones(4)}, np.zeros(4), verbose=0)
        result = float(dense.kernel)
    """
    assert run_script(tmp_path, code, **behaving_as("2.8")) == pytest.approx(1 - 0.5 - 0.01 * 8)
