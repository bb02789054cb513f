"""Train an image classifier. The same script runs on every TensorFlow from 1.13 on.

python examples/classifier.py                      # scikit-learn's 8x8 digits
python examples/classifier.py --device cpu --replicas 8
python examples/classifier.py --mnist mnist.npz    # the file that Keras distributes
"""

from __future__ import annotations

import argparse
from typing import Any

import numpy as np
import tensorflow as tf

import tfcompat


def load(mnist: str | None) -> tuple[Any, Any, Any, Any]:
    """Training images and labels, then held-out ones."""
    if mnist:
        with np.load(mnist) as file:
            x, y, x_test, y_test = (file[k] for k in ("x_train", "y_train", "x_test", "y_test"))
        return x[..., None] / np.float32(255), y, x_test[..., None] / np.float32(255), y_test

    from sklearn.datasets import load_digits

    digits = load_digits()
    x, y = digits.images[..., None] / 16, digits.target
    held_out = np.arange(len(x)) % 5 == 0
    return x[~held_out], y[~held_out], x[held_out], y[held_out]


def build(image_shape: tuple[int, ...]) -> Any:
    layers = tf.keras.layers
    images = features = tf.keras.Input(image_shape)
    for filters in (32, 64, 128):
        if features is not images:
            features = layers.AveragePooling2D(2)(features)
        features = layers.Conv2D(filters, 3, padding="same", use_bias=False)(features)
        # The default momentum, 0.99, needs more steps than a small data set gives.
        features = layers.BatchNormalization(momentum=0.9)(features)
        features = layers.Activation("relu")(features)
    features = layers.GlobalAveragePooling2D()(features)
    return tf.keras.Model(images, layers.Dense(10, activation="softmax")(features))


def main(argv: list[str] | None = None) -> float:
    parser = argparse.ArgumentParser(description="Train an image classifier.")
    parser.add_argument("--mnist", metavar="PATH", help="mnist.npz, in place of the 8x8 digits")
    parser.add_argument("--device", help="tpu, gpu or cpu; by default the best there is")
    parser.add_argument("--replicas", type=int)
    parser.add_argument("--epochs", type=int, default=10)
    args = parser.parse_args(argv)
    x, y, x_test, y_test = load(args.mnist)

    tfcompat.set_deterministic(42)
    with tfcompat.strategy_scope(args.device, replicas=args.replicas) as strategy:
        model = build(x.shape[1:])
        optimizer = tf.keras.optimizers.SGD(learning_rate=0.1, momentum=0.9)
        model.compile(optimizer, "sparse_categorical_crossentropy", metrics=["accuracy"])
    # At the full rate, a short last batch of a few rows per replica shakes the final weights.
    settle = tf.keras.callbacks.LearningRateScheduler(
        lambda epoch: 0.1 if epoch < 0.7 * args.epochs else 0.01
    )
    tfcompat.fit_dataset(
        model, x, y, batch_size=128, epochs=args.epochs, callbacks=[settle], verbose=2
    )

    accuracy = tfcompat.evaluate_dataset(model, x_test, y_test, batch_size=128)["accuracy"]
    print(
        f"TensorFlow {tf.__version__}, {strategy.num_replicas_in_sync} replica(s): "
        f"held-out accuracy {accuracy:.4f}"
    )
    return accuracy


if __name__ == "__main__":
    main()
