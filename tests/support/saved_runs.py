"""Runs that stop at a checkpoint. Running this module writes this release's as a fixture."""

import os
from pathlib import Path

import tensorflow as tf

import tfcompat
from tests.support import cases
from tests.support.keras import layers, scope
from tests.support.portable import in_keras

FIXTURES = Path(__file__).parents[1] / "fixtures"
#: Each model of ``in_keras`` that is stored, with its optimizer, after this many epochs.
RUNS, EPOCHS = [("mlp", "adam"), ("conv", "rmsprop"), ("lstm", "sgd")], 4


class Scale(layers.Layer):
    def build(self, shape):
        self.shift = self.add_weight(name="b", shape=(5,), initializer="ones", trainable=False)
        self.factor = self.add_weight(name="a", shape=(5,), initializer="uniform")

    def call(self, x):
        return x * self.factor + self.shift


class Tangled(tf.keras.Model):
    """Its many weights have one shape, and releases list them in different orders."""

    def __init__(self):
        super().__init__()
        self.blocks = []
        self.out = layers.Dense(5, "softmax")
        self.blocks += [Scale(), layers.Dense(5, trainable=False)]
        self.by_name = {"z": layers.Dense(5), "a": layers.Dense(5)}
        x, shared = tf.keras.Input((5,)), layers.Dense(5)
        inner = tf.keras.Sequential(
            [layers.Dense(5, input_shape=(5,)), layers.BatchNormalization()]
        )
        both = layers.Bidirectional(layers.SimpleRNN(5), "sum")(layers.RepeatVector(2)(x))
        parts = [layers.Dense(5)(x), inner(shared(x)), both, shared(layers.Dense(5)(x))]
        self.graph = tf.keras.Model(x, layers.add(parts))

    def call(self, x):
        for layer in (self.by_name["z"], *self.blocks, self.by_name["a"], self.graph):
            x = layer(x)
        return self.out(x)


def tangled(seed):
    tfcompat.set_deterministic(seed, ops=False, portable=True)
    with scope():
        return Tangled()


def main():
    for name, optimizer in RUNS:
        model = in_keras.build(name, optimizer)
        in_keras.train(model, name, EPOCHS)
        tfcompat.save_checkpoint(model, FIXTURES / f"{os.environ['TFCOMPAT_RELEASE']}-{name}.npz")
    model = tangled(1)
    score = tfcompat.predict_dataset(model, cases.X)[:, 0].std()
    path = FIXTURES / f"{os.environ['TFCOMPAT_RELEASE']}-tangled.npz"
    tfcompat.save_checkpoint({"net": model, "score": score}, path)


if __name__ == "__main__":
    main()
