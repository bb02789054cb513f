"""Segment discs from squares, with augmentation inside a training step that XLA compiles.

python examples/segmentation.py
python examples/segmentation.py --check    # would it run on a TPU?
"""

from __future__ import annotations

import argparse
from typing import Any

import numpy as np
import tensorflow as tf

import tfcompat
from tfcompat.layers import RandomFlip, RandomRotation

SIZE = 16
CLASSES = 3  # Background, disc and square.


def draw(count: int, random: np.random.RandomState) -> tuple[Any, Any]:
    """Noisy pictures of a reddish disc and a bluish square, and the class of each pixel."""
    y, x = np.mgrid[:SIZE, :SIZE]
    disc_y, disc_x, square_y, square_x = random.uniform(3, SIZE - 3, (4, count, 1, 1))
    masks = (np.hypot(y - disc_y, x - disc_x) < 4).astype("uint8")
    masks[np.maximum(abs(y - square_y), abs(x - square_x)) < 3] = 2
    colours = np.array([[0.0, 0.0, 0.0], [1.0, 0.3, 0.0], [0.0, 0.3, 1.0]])
    return colours[masks] + random.normal(0, 0.4, (count, SIZE, SIZE, 3)), masks


class Segmenter(tf.keras.Model):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.flip, self.rotate = RandomFlip(), RandomRotation(0.1)

    def train_step(self, data: Any) -> Any:
        images, masks = self.rotate(self.flip(data, training=True), training=True)
        with tf.GradientTape() as tape:
            scores = self(images, training=True)
            loss = tf.reduce_mean(tf.keras.losses.sparse_categorical_crossentropy(masks, scores))
        variables = self.trainable_variables
        self.optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables))
        return {"loss": loss}


def build() -> Any:
    layers = tf.keras.layers
    images = tf.keras.Input((SIZE, SIZE, 3))
    features = layers.Conv2D(8, 3, padding="same", activation="relu")(images)
    features = layers.Conv2D(8, 3, padding="same", activation="relu")(features)
    model = Segmenter(images, layers.Conv2D(CLASSES, 1, activation="softmax")(features))
    model.compile(tf.keras.optimizers.Adam(0.02), "sparse_categorical_crossentropy")
    return model


def main(argv: list[str] | None = None) -> Any:
    parser = argparse.ArgumentParser(description="Train a small segmentation model.")
    parser.add_argument("--device", help="tpu, gpu or cpu; by default the best there is")
    parser.add_argument("--epochs", type=int, default=6)
    parser.add_argument("--check", action="store_true", help="only run check_tpu")
    args = parser.parse_args(argv)
    random = np.random.RandomState(0)
    (images, masks), (test_images, test_masks) = draw(256, random), draw(64, random)

    tfcompat.set_deterministic(42)
    with tfcompat.strategy_scope("cpu" if args.check else args.device):
        model = build()
    if args.check:
        report = tfcompat.check_tpu(model, images, masks, batch_size=16)
        print(report)
        return report
    tfcompat.fit_dataset(
        model, images, masks, batch_size=16, epochs=args.epochs, jit_compile=True, verbose=2
    )

    found = tfcompat.predict_dataset(model, test_images).argmax(axis=-1)
    pairs = [(found == kind, test_masks == kind) for kind in range(CLASSES)]
    overlap = float(np.mean([(a & b).sum() / (a | b).sum() for a, b in pairs]))
    print(f"TensorFlow {tf.__version__}: held-out mean IoU {overlap:.3f}")
    return overlap


if __name__ == "__main__":
    main()
