"""Measure what plain Keras gets wrong on replicas, and whether tfcompat does.

Run ``python -m tools.replica_faults`` in the environment to measure. Each probe takes a step or
two on 2 CPU replicas, and compares with NumPy.
"""

from __future__ import annotations

from typing import Any, Callable

import numpy as np
import tensorflow as tf

import tfcompat
from tfcompat._platform.tf import has

layers = tf.keras.layers
X = np.random.RandomState(0).normal(size=(16, 3)).astype("float32")
Y = X.sum(axis=1, keepdims=True) + np.arange(16, dtype="float32")[:, None]


class Plain:
    """Keras and ``tf.distribute`` by themselves."""

    def __init__(self) -> None:
        self.strategy = tfcompat.get_strategy("cpu", replicas=2)

    def scope(self) -> Any:
        return self.strategy.scope()

    def fit(self, model: Any, rows: int, batch_size: int) -> Any:
        return model.fit(X[:rows], Y[:rows], batch_size=batch_size, shuffle=False, verbose=0)

    def run(self, step: Callable[[], Any]) -> Any:
        return self.strategy.experimental_local_results(tf.function(self.strategy.run)(step))


class Ours(Plain):
    """The same through tfcompat."""

    def scope(self) -> Any:
        return tfcompat.strategy_scope(self.strategy)

    def fit(self, model: Any, rows: int, batch_size: int) -> Any:
        x, y = X[:rows], Y[:rows]
        return tfcompat.fit_dataset(model, x, y, batch_size=batch_size, shuffle=False, verbose=0)

    def run(self, step: Callable[[], Any]) -> Any:
        return tfcompat.run_replica(step, strategy=self.strategy)


def linear(way: Plain, *first: Any, rate: float = 0.1, l2: float = 0, **clipping: float) -> Any:
    """A linear model whose weights are all one."""
    with way.scope():
        penalty = tf.keras.regularizers.l2(l2) if l2 else None
        dense = layers.Dense(
            1, use_bias=False, kernel_initializer="ones", kernel_regularizer=penalty
        )
        model = tf.keras.Sequential([tf.keras.Input((3,)), *first, dense])
        model.compile(tf.keras.optimizers.SGD(rate, **clipping), "mse")
    return model


def update(way: Plain, rows: int = 16, l2: float = 0, **clipping: float) -> Any:
    model = linear(way, l2=l2, **clipping)
    way.fit(model, rows, 16)
    x, y = X[:rows], Y[:rows]
    gradient = 2 * x.T @ (x.sum(axis=1, keepdims=True) - y) / rows + 2 * l2
    if clipping:
        gradient *= clipping["clipnorm"] / np.linalg.norm(gradient)
    return np.allclose(model.get_weights()[0], 1 - 0.1 * gradient, atol=1e-4)


def reported_loss(way: Plain) -> Any:
    loss = way.fit(linear(way, rate=0.0), 16, 8).history["loss"][0]
    return np.isclose(loss, ((X.sum(axis=1, keepdims=True) - Y) ** 2).mean(), rtol=1e-4)


def batch_norm(way: Plain) -> Any:
    model = linear(way, layers.BatchNormalization(momentum=0.5))
    way.fit(model, 16, 16)
    return np.allclose(model.get_weights()[2], X.mean(axis=0) / 2, atol=1e-4)


def dropout(way: Plain) -> Any:
    with way.scope():
        layer = layers.Dropout(0.5)
    return not np.array_equal(*way.run(lambda: layer(tf.ones([1, 64]), training=True)))


def custom_adam(way: Plain) -> Any:
    model = linear(way)
    with way.scope():
        optimizer = tf.keras.optimizers.Adam()

    def step() -> Any:
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(model(tf.ones([1, 3])))
        variables = model.trainable_variables
        optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables))
        return loss

    way.run(step)
    return np.allclose(model.get_weights()[0], 0.999, atol=1e-5)


PROBES: dict[str, Callable[[Plain], Any]] = {
    "full batch": update,
    "short batch": lambda way: update(way, rows=5),
    "clipnorm": lambda way: update(way, clipnorm=0.1),
    "regulariser": lambda way: update(way, l2=0.5),
    "reported loss": reported_loss,
    "batch norm": batch_norm,
    "dropout": dropout,
    "custom Adam": custom_adam,
}


def verdict(probe: Callable[[Plain], Any], way: Plain) -> str:
    try:
        return "right" if probe(way) else "wrong"
    except Exception:
        return "error"


if __name__ == "__main__":
    for way in (Plain(), Ours()):
        verdicts = ", ".join(f"{name}: {verdict(probe, way)}" for name, probe in PROBES.items())
        print(f"Keras {has.keras}, {type(way).__name__}: {verdicts}")
