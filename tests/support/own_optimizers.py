"""Optimizers that keep their state in odd places. Running this module writes a fixture."""

import collections
import os
import types

import numpy as np
import tensorflow as tf

import tfcompat
from tests.support.keras import fit, layers, scope
from tests.support.saved_runs import FIXTURES
from tfcompat._platform.tf import has

Base = tf.keras.optimizers.Optimizer
IS_OLDER = not hasattr(Base, "update_step")
X = np.random.RandomState(0).normal(size=(8, 2)).astype("float32")
#: Each gives the key of a weight's variable, from the weight and its position.
KEYS = {
    "id": lambda weight, at: id(weight),
    "name": lambda weight, at: getattr(weight, "path", weight.name),
    "text": lambda weight, at: f"speed of {getattr(weight, 'path', weight.name)}",
    "position": lambda weight, at: (at, "speed"),
}


def zeros(like=()):
    with tf.init_scope():
        return tf.Variable(tf.zeros(getattr(like, "shape", like)), trainable=False)


class Own(Base):
    """``make`` and ``update`` serve every generation of optimizers."""

    def __init__(self, lazy=False):
        super().__init__(**{"name": "own"} if not has.keras3 else {"learning_rate": 0.1})
        if not (IS_OLDER or has.keras3):
            self._learning_rate = self._build_learning_rate(0.1)
        self.lazy, self.state = lazy, types.SimpleNamespace(positions={})

    def get_config(self):
        return {}

    def meet(self, weights):
        for weight in weights:
            if self.key(weight) not in self.state.positions:
                self.state.positions[self.key(weight)] = len(self.state.positions)
                self.make(weight, self.state.positions[self.key(weight)])

    def key(self, weight):
        return self._var_key(weight) if not IS_OLDER else weight._shared_name

    def build(self, weights):
        super().build(weights)
        self.state.weights = list(weights)
        self.meet([] if self.lazy else weights)

    def _create_slots(self, weights):
        self.state.weights = list(weights)
        for weight in weights:
            self.add_slot(weight, "unused")
        self.meet([] if self.lazy else weights)

    def update_step(self, gradient, weight, *_):
        self.meet(self.state.weights)
        at = self.state.positions[self.key(weight)]
        return weight.assign_sub(0.1 * self.update(gradient, self.state.weights[at], at))

    _resource_apply_dense = update_step


class Scattered(Own):
    """Each place holds a running sum of its own."""

    def __init__(self, lazy=False):
        super().__init__(lazy)
        self.beta, self.momentum = zeros(), []  # Keras has settings of these names.
        self.by_key = {name: {} for name in KEYS}
        self.state.pairs = collections.deque()

    def make(self, weight, at):
        for name, key in KEYS.items():
            self.by_key[name][key(weight, at)] = zeros(weight)
        self.momentum += [zeros(weight), zeros(weight)]
        self.state.pairs.append([{"deep": (zeros(weight),)}])

    def update(self, gradient, weight, at):
        sums = [self.by_key[name][key(weight, at)] for name, key in KEYS.items()]
        sums += [*self.momentum[2 * at : 2 * at + 2], self.state.pairs[at][0]["deep"][0]]
        steps = [each.assign_add(gradient / (2 + n)) / (3 + n) for n, each in enumerate(sums)]
        return tf.add_n(steps) + (self.beta.assign_add(0.01) if at == 0 else 0.0)


class Wrapping(Own):
    """It hands the gradients to two optimizers, each for every other weight."""

    def __init__(self):
        super().__init__()
        self.parts = [{"optimizer": tf.keras.optimizers.Adam(0.1)}, {"optimizer": Scattered()}]

    def apply_gradients(self, pairs, *_, **__):
        pairs = list(pairs)
        for start, part in enumerate(self.parts):
            part["optimizer"].apply_gradients(pairs[start::2])


def network(optimizer=None):
    """Its kernels have one shape, and so have its biases."""
    x = tf.keras.Input((2,))
    model = tf.keras.Model(x, layers.Dense(2)(layers.Dense(2)(x)))
    random = np.random.RandomState(1)
    model.set_weights([random.normal(size=each.shape) for each in model.get_weights()])
    if optimizer is not None:
        model.compile(optimizer, "mse")
    return model


def main():
    with scope():
        model = network(Wrapping())
    fit(model, X, X, batch_size=4)
    tfcompat.save_checkpoint(model, FIXTURES / f"{os.environ['TFCOMPAT_RELEASE']}-wrapping.npz")


if __name__ == "__main__":
    main()
