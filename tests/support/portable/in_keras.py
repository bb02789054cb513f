"""The same models as users write them. Running this module prints their distance from NumPy."""

import numpy as np
import tensorflow as tf

import tfcompat
from tests.support.keras import layers, scope
from tests.support.portable import in_numpy
from tests.support.portable.in_numpy import BATCH, EPOCHS, SEED, UNITS
from tfcompat._platform.tf import has

GATES = {"recurrent_activation": "sigmoid"}


def body(name):
    if name == "mlp":
        first = [layers.Dense(16, "relu", input_shape=(8,)), layers.Dropout(0.3)]
        return [*first, layers.Dense(16, "relu"), layers.Dropout(0.5)]
    if name == "conv":
        first = [layers.Conv2D(4, 3, input_shape=(6, 6, 2)), layers.BatchNormalization()]
        return [*first, layers.Activation("relu"), layers.Flatten()]
    tokens = [layers.InputLayer((5,), dtype="int32"), layers.Embedding(120, 4)]
    if name == "lstm":
        return [*tokens, layers.LSTM(UNITS, dropout=0.2, **GATES)]
    return [*tokens, layers.GRU(UNITS, recurrent_dropout=0.25, reset_after=True, **GATES)]


def optimizer_of(name):
    if name == "sgd":
        return tf.keras.optimizers.SGD(0.05, momentum=0.9)
    return (tf.keras.optimizers.Adam if name == "adam" else tf.keras.optimizers.RMSprop)(0.003)


def build(name, optimizer, replicas=1):
    tfcompat.set_deterministic(SEED, ops=False, portable=True)
    with scope(replicas):
        model = tf.keras.Sequential([*body(name), layers.Dense(3, "softmax")])
        model.compile(optimizer_of(optimizer), "sparse_categorical_crossentropy")
    return model


def train(model, name, epochs=EPOCHS, **options):
    """Each epoch's loss, then the final weights."""
    x, y = in_numpy.data(name)
    options = {"batch_size": BATCH, "epochs": epochs, "verbose": 0, **options}
    return [tfcompat.fit_dataset(model, x, y, **options).history["loss"], *model.get_weights()]


def main():
    """A row of the table in ``docs/reproducibility.md``."""
    tfcompat.get_strategy("cpu", replicas=8)
    columns = [(name, in_numpy.OPTIMIZERS, 1) for name in in_numpy.MODELS]
    columns += [("mlp", ["sgd"], 8), ("lstm", ["adam"], 8), ("gru", ["rmsprop"], 8)]
    cells, start = [], 0
    for name, optimizers, replicas in columns:
        worst = 0
        for optimizer in optimizers:
            tf.keras.backend.clear_session()
            model = build(name, optimizer, replicas)
            initial = in_numpy.difference(model.get_weights(), in_numpy.initial_weights(name))
            found = in_numpy.difference(train(model, name), in_numpy.stored(name, optimizer))
            start, worst = np.maximum(start, initial), np.maximum(worst, found)
        cells.append(worst)
    print(
        "|", " | ".join([has.tensorflow, *(f"{cell * 1e6:.1f}" for cell in [start, *cells])]), "|"
    )


if __name__ == "__main__":
    main()
