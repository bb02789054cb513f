"""A small convolutional net for digits of 8 by 8 pixels."""

from __future__ import annotations

import tensorflow as tf

layers = tf.keras.layers


class Block(layers.Layer):
    """A convolution whose channels pass through a learned gate."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.convolve = layers.Conv2D(width, 3, padding="same")
        self.normalize = layers.BatchNormalization(momentum=0.9)
        self.gate = layers.Dense(width, activation="hard_sigmoid")

    def call(self, images: tf.Tensor, training: bool = False) -> tf.Tensor:
        features = tf.nn.relu(self.normalize(self.convolve(images), training=training))
        return features * self.gate(tf.reduce_mean(features, (1, 2), keepdims=True))


def classifier() -> tf.keras.Model:
    blocks = [Block(16), layers.MaxPool2D(), Block(32), layers.Flatten()]
    return tf.keras.Sequential([tf.keras.Input((8, 8, 1)), *blocks, layers.Dense(10)])
