"""The end of a program that has used tfcompat."""

from tests.support.isolation import python


def test_a_program_ends_quietly():
    printed = python(
        "import os, numpy as np, tensorflow as tf, tfcompat\n"
        "tfcompat.set_deterministic(1, portable=True)\n"
        "model = tf.keras.Sequential([tf.keras.layers.Dense(1, input_shape=(1,))])\n"
        "tfcompat.predict_dataset(model, np.ones((2, 1)))\n"
        "os.dup2(1, 2)"
    )
    assert "Exception ignored" not in printed
