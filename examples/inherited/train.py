"""Train the net with a loop of its own, as a project for TensorFlow 2.8 did. It has no tfcompat."""

from __future__ import annotations

import tensorflow as tf
from model import classifier
from sklearn.datasets import load_digits

tf.random.set_seed(1)
pixels, labels = load_digits(return_X_y=True)
images = (pixels / 16).astype("float32").reshape(-1, 8, 8, 1)
batches = tf.data.Dataset.from_tensor_slices((images[:1500], labels[:1500])).shuffle(1500).batch(50)
model, optimizer = classifier(), tf.keras.optimizers.Adam(0.01)


@tf.function
def step(x: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
    with tf.GradientTape() as tape:
        logits = model(x, training=True)
        loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(y, logits))
    weights = model.trainable_weights
    optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))
    return loss


for _ in range(2):
    for x, y in batches:
        step(x, y)
guesses = model.predict(images[1500:], verbose=0).argmax(axis=1)
print(f"accuracy: {(guesses == labels[1500:]).mean():.3f}")
