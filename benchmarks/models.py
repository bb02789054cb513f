"""The models and the data."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf

from examples import classifier

LOSS = "sparse_categorical_crossentropy"
FEATURES = 32


def table(rows: int, features: int = FEATURES) -> tuple[Any, Any]:
    """Random rows, in 10 classes."""
    random = np.random.RandomState(0)
    return random.rand(rows, features).astype("float32"), random.randint(10, size=rows)


def network(features: int = FEATURES, dropout: float = 0.0) -> Any:
    """A small MLP."""
    layers = tf.keras.layers
    inputs = hidden = tf.keras.Input((features,))
    for _ in range(2):
        hidden = layers.Dense(64, activation="relu")(hidden)
        hidden = layers.Dropout(dropout)(hidden) if dropout else hidden
    return tf.keras.Model(inputs, layers.Dense(10, activation="softmax")(hidden))


def mlp(features: int = FEATURES, dropout: float = 0.0, **options: Any) -> Any:
    """That MLP, compiled."""
    model = network(features, dropout)
    model.compile("adam", LOSS, metrics=["accuracy"], **options)
    return model


def conv() -> Any:
    """The model of ``examples/classifier.py``."""
    model = classifier.build((8, 8, 1))
    model.compile(tf.keras.optimizers.SGD(0.1, momentum=0.9), LOSS, metrics=["accuracy"])
    return model


def deep(depth: int) -> Any:
    """Many tiny layers, so that tracing is nearly all of a first call."""
    hidden = [tf.keras.layers.Dense(8, activation="tanh") for _ in range(depth - 1)]
    return _classifier((FEATURES,), hidden, "adam", {})


def pooled(side: int, **options: Any) -> Any:
    """A linear model on the means of an image's patches."""
    body = [tf.keras.layers.AveragePooling2D(16), tf.keras.layers.Flatten()]
    return _classifier((side, side, 3), body, "sgd", options)


def convolutional(side: int, **options: Any) -> Any:
    """Two convolutions."""
    body = [tf.keras.layers.Conv2D(n, 3, 2, activation="relu") for n in (16, 32)]
    return _classifier((side, side, 3), [*body, tf.keras.layers.Flatten()], "sgd", options)


def _classifier(shape: tuple[int, ...], body: list[Any], optimizer: str, options: Any) -> Any:
    head = tf.keras.layers.Dense(10, activation="softmax")
    model = tf.keras.Sequential([tf.keras.Input(shape), *body, head])
    model.compile(optimizer, LOSS, **options)
    return model
