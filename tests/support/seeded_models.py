"""Models drawn from a seed, with dropout and shuffling, as a script of Keras 2 would train them."""

import random

import numpy as np
import tensorflow as tf
from tensorflow import keras
from tensorflow.keras import layers

ROWS, STEPS, WORDS = 12, 4, 7


def _noise(draw):
    kind = draw.choice([layers.Dropout] * 3 + [layers.GaussianNoise, layers.GaussianDropout])
    return draw.choice([kind] * 5 + [layers.AlphaDropout])(draw.choice([0.1, 0.3]))


def _dense(draw, units):
    return layers.Dense(
        units,
        draw.choice(["relu", "tanh", "elu"]),
        kernel_initializer=draw.choice(
            ["glorot_uniform", "he_normal", "random_normal", "orthogonal"]
        ),
        kernel_regularizer=draw.choice([None, keras.regularizers.l2(0.01)]),
    )


def _of_tables(draw, rng):
    stack = [_dense(draw, 5), _noise(draw)]
    stack += draw.choice([[], [layers.BatchNormalization()], [_dense(draw, 3), _noise(draw)]])
    return rng.rand(ROWS, 4), stack


def _of_images(draw, rng):
    kind = draw.choice([layers.Conv2D, layers.SeparableConv2D, layers.Conv2DTranspose])
    stack = [kind(2, 2), layers.BatchNormalization(), layers.ReLU()]
    stack += [draw.choice([layers.SpatialDropout2D(0.2), _noise(draw)]), layers.MaxPooling2D()]
    return rng.rand(ROWS, 5, 5, 2), [*stack, layers.Flatten()]


def _of_sentences(draw, rng):
    words = rng.randint(1, WORDS, (ROWS, STEPS)) * (np.arange(STEPS) < rng.randint(2, 6, (ROWS, 1)))
    recurrent = draw.choice([layers.LSTM, layers.GRU, layers.SimpleRNN])(
        3,
        dropout=draw.choice([0, 0.2]),
        recurrent_dropout=draw.choice([0, 0, 0.2]),
        return_sequences=draw.random() < 0.4,
    )
    embedding = layers.Embedding(WORDS, 3, mask_zero=draw.random() < 0.6)
    both_ways = draw.random() < 0.25
    return words, [
        embedding,
        _noise(draw),
        layers.Bidirectional(recurrent) if both_ways else recurrent,
    ]


def _optimizer(draw):
    name = draw.choice(["SGD", "Adam", "RMSprop", "Adagrad", "Adamax", "Nadam", "Adadelta"])
    options = draw.choice([{}, {"clipnorm": 0.5}])
    if name == "SGD":
        options["momentum"] = 0.9
    return draw.choice([name.lower(), getattr(keras.optimizers, name)(0.02, **options)])


def losses(seed):
    """Train the model of that seed for two epochs, and give its training and validation losses."""
    draw, rng = random.Random(seed), np.random.RandomState(seed)
    # Dropout inside a recurrent layer's loop draws in the order in which threads get to it.
    tf.config.threading.set_inter_op_parallelism_threads(1)
    random.seed(seed)
    np.random.seed(seed)
    tf.compat.v1.set_random_seed(seed)
    x, stack = (_of_tables, _of_images, _of_sentences)[seed % 3](draw, rng)
    loss, last = draw.choice(
        [("mse", None), ("binary_crossentropy", "sigmoid"), ("categorical_crossentropy", "softmax")]
    )
    outputs = inputs = keras.Input(x.shape[1:])
    for layer in [*stack, layers.Dense(2, last)]:
        outputs = layer(outputs)
    model = keras.Model(inputs, outputs)
    model.compile(_optimizer(draw), loss)
    y = np.eye(2)[rng.randint(0, 2, (ROWS, STEPS)[: len(outputs.shape) - 1])]
    history = model.fit(x, y, batch_size=4, epochs=2, validation_split=0.2, verbose=0).history
    # A bias before batch normalisation has only rounding for a gradient. An adaptive optimizer
    # makes whole steps of that, which the later validation shows.
    return [*history["loss"], history["val_loss"][0]]
