"""Train a small GAN on scikit-learn's digits, with a custom loop that runs on every release.

python examples/gan.py --device cpu --replicas 8
"""

from __future__ import annotations

import argparse
from typing import Any

import numpy as np
import tensorflow as tf
from sklearn.datasets import load_digits

import tfcompat

NOISE = 16


def network(inputs: int, outputs: int, activation: str | None) -> Any:
    values = tf.keras.Input((inputs,))
    hidden = tf.keras.layers.Dense(128, activation="relu")(values)
    return tf.keras.Model(values, tf.keras.layers.Dense(outputs, activation=activation)(hidden))


class Gan:
    def __init__(self) -> None:
        self.generator = network(NOISE, 64, "sigmoid")
        self.discriminator = network(64, 1, None)
        self.generator_optimizer = tf.keras.optimizers.Adam(1e-3, beta_1=0.5)
        self.discriminator_optimizer = tf.keras.optimizers.Adam(1e-3, beta_1=0.5)
        self.generator_loss = tf.keras.metrics.Mean()
        self.discriminator_loss = tf.keras.metrics.Mean()

    def judge_fakes(self, count: Any) -> Any:
        fakes = self.generator(tf.random.normal([count, NOISE]), training=True)
        return self.discriminator(fakes, training=True)

    def discriminator_step(self, images: Any) -> None:
        with tf.GradientTape() as tape:
            real = self.discriminator(images, training=True)
            losses = tf.nn.softplus(-real) + tf.nn.softplus(self.judge_fakes(tf.shape(images)[0]))
            loss = tfcompat.average_loss(losses)
        descend(self.discriminator_optimizer, tape, loss, self.discriminator)
        self.discriminator_loss.update_state(losses)

    def generator_step(self, images: Any) -> None:
        with tf.GradientTape() as tape:
            losses = tf.nn.softplus(-self.judge_fakes(tf.shape(images)[0]))
            loss = tfcompat.average_loss(losses)
        descend(self.generator_optimizer, tape, loss, self.generator)
        self.generator_loss.update_state(losses)


def descend(optimizer: Any, tape: Any, loss: Any, model: Any) -> None:
    variables = model.trainable_variables
    optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables))


def main(argv: list[str] | None = None) -> Any:
    parser = argparse.ArgumentParser(description="Train a small GAN.")
    parser.add_argument("--device", help="tpu, gpu or cpu; by default the best there is")
    parser.add_argument("--replicas", type=int)
    parser.add_argument("--epochs", type=int, default=100)
    args = parser.parse_args(argv)
    images = load_digits().data[:1792] / 16  # 28 batches of 64.

    tfcompat.set_deterministic(42)
    with tfcompat.strategy_scope(args.device, replicas=args.replicas):
        gan = Gan()
        for epoch in range(args.epochs):
            for batch in tfcompat.batches(images, batch_size=64, shuffle=True):
                tfcompat.run_replica(gan.discriminator_step, batch=batch)
                tfcompat.run_replica(gan.generator_step, batch=batch)
            print(
                f"Epoch {epoch + 1}: "
                f"discriminator {tfcompat.read_metric(gan.discriminator_loss, reset=True):.3f}, "
                f"generator {tfcompat.read_metric(gan.generator_loss, reset=True):.3f}"
            )

    fakes = tfcompat.predict_dataset(gan.generator, np.random.normal(size=(256, NOISE)))
    for row in np.hstack(list(fakes[:8].reshape(8, 8, 8))):
        print("".join(" .:*#"[int(pixel * 4.99)] for pixel in row))
    return fakes


if __name__ == "__main__":
    main()
