"""Train one real architecture for a few steps: ``python architectures.py NAME``.

It is a user's script, with plain Keras alone. With ``PLANT=1``, the activation in the middle of the
model gets a slope of 0.01 below zero.
"""

from __future__ import annotations

import os
import sys
from typing import Any, Callable

import numpy as np
import tensorflow as tf

keras, layers = tf.keras, tf.keras.layers
STEPS, ROWS = 6, 8
numbers = np.random.RandomState(0)
IMAGES = numbers.rand(STEPS * ROWS, 32, 32, 3).astype("float32")
WORDS = numbers.randint(1, 500, (STEPS * ROWS, 24))
LABELS = numbers.randint(10, size=STEPS * ROWS)


def convolved(x: Any, width: int, strides: int = 1) -> Any:
    x = layers.Conv2D(width, 3, strides, "same")(x)
    return layers.ReLU()(layers.BatchNormalization()(x))


def classify(model: Any, optimizer: Any = "adam", x: Any = IMAGES) -> None:
    plant(model)
    model.compile(optimizer, "sparse_categorical_crossentropy")
    model.fit(x, LABELS, batch_size=ROWS, shuffle=False, verbose=0)
    model.predict(x[:ROWS], verbose=0)


def application(name: str, optimizer: str) -> Callable[[], None]:
    make = getattr(keras.applications, name)
    return lambda: classify(make(weights=None, input_shape=(32, 32, 3), classes=10), optimizer)


def resnet_20() -> None:
    inputs = keras.Input((32, 32, 3))
    x = convolved(inputs, 16)
    for width in (16, 16, 16, 32, 32, 32, 64, 64, 64):
        strides = width // x.shape[-1]
        branch = layers.Conv2D(width, 3, padding="same")(convolved(x, width, strides))
        skip = x if strides == 1 else layers.Conv2D(width, 1, strides)(x)
        x = layers.ReLU()(layers.Add()([skip, layers.BatchNormalization()(branch)]))
    scores = layers.Dense(10, "softmax")(layers.GlobalAveragePooling2D()(x))
    classify(keras.Model(inputs, scores), keras.optimizers.SGD(0.1, momentum=0.9))


def u_net() -> None:
    x, skips = keras.Input((32, 32, 3)), []
    inputs = x
    for width in (16, 32, 64):
        skips.append(convolved(convolved(x, width), width))
        x = layers.MaxPool2D()(skips[-1])
    x = convolved(x, 128)
    for skip in reversed(skips):
        x = layers.Concatenate()([layers.Conv2DTranspose(skip.shape[-1], 2, 2)(x), skip])
        x = convolved(convolved(x, skip.shape[-1]), skip.shape[-1])
    model = keras.Model(inputs, layers.Conv2D(1, 1, activation="sigmoid")(x))
    plant(model)
    model.compile("adam", "binary_crossentropy")
    masks = (IMAGES[..., :1] > 0.5).astype("float32")
    model.fit(IMAGES, masks, batch_size=ROWS, shuffle=False, verbose=0)


def transformer() -> None:
    inputs = keras.Input((24,), dtype="int32")
    x = layers.Embedding(500, 64)(inputs)
    for _ in range(3):
        attended = layers.MultiHeadAttention(4, 16)(x, x)
        x = layers.LayerNormalization()(layers.Add()([x, attended]))
        fed = layers.Dense(64)(layers.ReLU()(layers.Dense(256)(x)))
        x = layers.LayerNormalization()(layers.Add()([x, fed]))
    scores = layers.Dense(10, "softmax")(layers.GlobalAveragePooling1D()(x))
    classify(keras.Model(inputs, scores), keras.optimizers.Adam(clipnorm=1.0), WORDS)


def lstm() -> None:
    reading = [layers.Embedding(500, 32), layers.Bidirectional(layers.LSTM(64))]
    head = [layers.Dense(64), layers.ReLU(), layers.Dense(10, "softmax")]
    classify(keras.Sequential([keras.Input((24,)), *reading, *head]), "rmsprop", WORDS)


def decoder() -> Any:
    code = keras.Input((16,))
    x = layers.Reshape((4, 4, 64))(layers.Dense(4 * 4 * 64)(code))
    for width in (64, 32, 16):
        x = layers.Conv2DTranspose(width, 4, 2, "same")(x)
        x = layers.ReLU()(layers.BatchNormalization()(x))
    model = keras.Model(code, layers.Conv2D(3, 3, padding="same", activation="sigmoid")(x))
    plant(model)
    return model


def encoder(outputs: int) -> Any:
    inputs = keras.Input((32, 32, 3))
    x = convolved(convolved(convolved(inputs, 16, 2), 32, 2), 64, 2)
    return keras.Model(inputs, layers.Dense(outputs)(layers.Flatten()(x)))


def loop(step: Callable[..., Any]) -> None:
    for images in np.split(IMAGES, STEPS):
        step(tf.constant(images), tf.constant(numbers.normal(size=(ROWS, 16)), "float32"))


def dcgan() -> None:
    """Its step is compiled."""
    models = generator, critic = decoder(), encoder(1)
    optimizers = [keras.optimizers.Adam(2e-4, 0.5) for _ in models]

    def step(images: Any, noise: Any) -> Any:
        with tf.GradientTape(persistent=True) as tape:
            fake = critic(generator(noise, training=True), training=True)
            told = tf.nn.softplus(fake) + tf.nn.softplus(-critic(images, training=True))
            losses = tf.reduce_mean(tf.nn.softplus(-fake)), tf.reduce_mean(told)
        gradients = [tape.gradient(x, m.trainable_weights) for x, m in zip(losses, models)]
        for optimizer, each, model in zip(optimizers, gradients, models):
            optimizer.apply_gradients(zip(each, model.trainable_weights))
        return losses

    loop(tf.function(step))


def vae() -> None:
    """Its step is eager."""
    encode, decode, optimizer = encoder(32), decoder(), keras.optimizers.Adam()
    weights = [*encode.trainable_weights, *decode.trainable_weights]

    def step(images: Any, noise: Any) -> None:
        with tf.GradientTape() as tape:
            mean, spread = tf.split(encode(images, training=True), 2, 1)
            error = decode(mean + tf.exp(spread / 2) * noise, training=True) - images
            prior = mean**2 + tf.exp(spread) - spread - 1
            loss = (tf.reduce_sum(error**2) + tf.reduce_sum(prior) / 2) / ROWS
        optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))

    loop(step)


def plant(model: Any) -> None:
    bends = [
        each
        for each in model.layers
        if isinstance(each, layers.ReLU)
        or getattr(getattr(each, "activation", None), "__name__", "") == "relu"
    ]
    layer = bends[len(bends) // 2]
    if os.environ.get("PLANT") == "1":
        attribute = "call" if isinstance(layer, layers.ReLU) else "activation"
        bend = getattr(layer, attribute)
        setattr(layer, attribute, lambda x: bend(x) + 0.01 * tf.minimum(x, 0.0))
        with open(os.environ["PLANTED_IN"], "w") as file:
            file.write(layer.name)


ARCHITECTURES: dict[str, Callable[[], None]] = {
    "U-Net": u_net,
    "DCGAN": dcgan,
    "VAE": vae,
    "Transformer": transformer,
    "LSTM": lstm,
    "ResNet-20": resnet_20,
    "MobileNet": application("MobileNet", "rmsprop"),
    "VGG16": application("VGG16", "sgd"),
    "MobileNetV2": application("MobileNetV2", "adam"),
    "ResNet50": application("ResNet50", "adam"),
}

if __name__ == "__main__":
    keras.utils.set_random_seed(0)
    ARCHITECTURES[sys.argv[1]]()
