"""A user's script, with plain Keras alone. ``PLANT`` changes one thing."""

import os
import sys

import numpy as np
import tensorflow as tf

plant = os.environ.get("PLANT", "")
numbers = np.random.RandomState(0)
x, y = numbers.normal(size=(96, 4)).astype("float32"), numbers.normal(size=(96, 1))
if plant == "shuffle":
    x[40:], y[40:] = x[40:][::-1].copy(), y[40:][::-1].copy()
if plant == "nan":
    x[20] = np.nan

last = "he_uniform" if plant == "initializer" else "glorot_uniform"
model = tf.keras.Sequential(
    [
        tf.keras.layers.Dense(8, activation="tanh", input_shape=(4,), name="hidden"),
        tf.keras.layers.Dense(1, kernel_initializer=last, name="head"),
    ]
)
if "--fixed" in sys.argv:
    model.set_weights([numbers.normal(size=weight.shape) / 3 for weight in model.get_weights()])
rate = {"lr" if "--lr" in sys.argv else "learning_rate": 0.05}
model.compile(tf.keras.optimizers.SGD(**rate), "mse", metrics=["mae"])
model.fit(x, y, batch_size=8, epochs=2, shuffle="--shuffle" in sys.argv)
