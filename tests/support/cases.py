"""Kinds of model, each with data. A case returns the compiled model and the arguments of fit."""

import numpy as np
import tensorflow as tf

from tests.support import reference
from tests.support.keras import layers

optimizers, regularizers = tf.keras.optimizers, tf.keras.regularizers
SPARSE = "sparse_categorical_crossentropy"
X, Y = reference.data(52)  # A batch of 32 and one of 20.
WEIGHTS = np.linspace(0.2, 3, 52)


def sequential():
    model = tf.keras.Sequential(
        [
            layers.Dense(4, "tanh", input_shape=(5,), activity_regularizer=regularizers.l2(0.01)),
            layers.Dense(
                3,
                "softmax",
                kernel_regularizer=regularizers.l1(0.01),
                kernel_constraint=tf.keras.constraints.MaxNorm(0.5),
            ),
        ]
    )
    model.compile(optimizers.Adam(0.01), SPARSE, metrics=["accuracy"])
    return model, {"x": X, "y": Y, "sample_weight": WEIGHTS}


def several_inputs_and_outputs():
    left, right = tf.keras.Input((2,), name="z"), tf.keras.Input((3,), name="a")
    hidden = layers.Dense(4, activation="tanh")(layers.concatenate([left, right]))
    outputs = [layers.Dense(3, "softmax", name="kind")(hidden), layers.Dense(1, name="age")(hidden)]
    model = tf.keras.Model([left, right], outputs)
    model.compile(
        optimizers.SGD(0.1, momentum=0.9),
        [SPARSE, "mae"],
        loss_weights=[1.0, 0.3],
        metrics={"kind": ["accuracy"], "age": ["mse"]},
    )
    return model, {"x": [X[:, :2], X[:, 2:]], "y": [Y, X[:, :1] * 2]}


class Subclassed(tf.keras.Model):
    def __init__(self):
        super().__init__()
        start = tf.keras.initializers.Constant
        self.hidden = layers.Dense(4, "tanh", kernel_initializer=start(np.eye(5, 4) + 0.1))
        self.out = layers.Dense(3, "softmax", kernel_initializer=start(np.eye(4, 3) - 0.2))

    def call(self, x):
        hidden = self.hidden(x)
        self.add_loss(0.1 * tf.reduce_mean(hidden**2))
        return self.out(hidden)


def subclassed():
    model = Subclassed()
    model.compile(optimizers.RMSprop(0.01), SPARSE, metrics=["accuracy"])
    return model, {"x": X, "y": Y, "class_weight": {0: 1.0, 1: 4.0, 2: 0.5}}


def largest_gap(y_true, y_pred):
    return tf.reduce_max(tf.abs(y_true - y_pred), axis=-1)


def summed_loss():
    x = tf.keras.Input((5,))
    model = tf.keras.Model(x, layers.Dense(2, kernel_regularizer=regularizers.l2(0.1))(x))
    loss = tf.keras.losses.MeanSquaredError(reduction="sum")
    model.compile(optimizers.SGD(0.001), loss, metrics=[largest_gap])
    return model, {"x": X, "y": X[:, :2] - 1}


def embedding():
    tokens = tf.keras.Input((4,), dtype="int32")
    pooled = layers.GlobalAveragePooling1D()(layers.Embedding(30, 3)(tokens))
    model = tf.keras.Model(tokens, layers.Dense(1, activation="sigmoid")(pooled))
    model.compile(optimizers.SGD(0.5), "binary_crossentropy", metrics=["accuracy"])
    return model, {"x": np.random.RandomState(0).randint(30, size=(52, 4)), "y": Y % 2}


def batch_norm():
    images = tf.keras.Input((4, 4, 1))
    features = layers.BatchNormalization()(layers.Conv2D(2, 3, use_bias=False)(images))
    features = layers.BatchNormalization()(layers.Flatten()(layers.Activation("relu")(features)))
    model = tf.keras.Model(images, layers.Dense(3, activation="softmax")(features))
    model.compile(optimizers.SGD(0.1), SPARSE)
    return model, {"x": np.random.RandomState(0).normal(size=(52, 4, 4, 1)), "y": Y}


def nested_and_shared():
    penalties = {"kernel_regularizer": "l2", "activity_regularizer": "l1"}
    inner = tf.keras.Sequential([layers.Dense(3, input_shape=(5,), **penalties)])
    x = tf.keras.Input((5,))
    model = tf.keras.Model(x, layers.Dense(1)(layers.add([inner(x), inner(x)])))
    model.compile(optimizers.SGD(0.01), "mse")
    return model, {"x": X, "y": X[:, :1]}


def masked_lstm():
    tokens = tf.keras.Input((4,), dtype="int32")
    lstm = layers.LSTM(3, return_sequences=True)
    lstm.supports_masking = True  # Plain Keras 3.16 is no reference without it.
    states = lstm(layers.Embedding(5, 3, mask_zero=True)(tokens))
    model = tf.keras.Model(tokens, layers.Dense(1)(states))
    model.compile(optimizers.SGD(0.1), "mse")
    x = np.random.RandomState(0).randint(1, 5, size=(52, 4)) * (np.arange(4) <= Y[:, None])
    return model, {"x": x, "y": X[:, :4, None]}


#: These make the same update on any number of replicas.
SCALABLE = [sequential, several_inputs_and_outputs, subclassed, summed_loss, embedding]
ALL = [*SCALABLE, nested_and_shared, batch_norm, masked_lstm]
