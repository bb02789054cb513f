"""Models that one release saved in the middle of training, and how plain Keras went on there.

``python -m tests.support.continued_runs`` adds those of the running release to the fixture.
"""

import tempfile
import zipfile
from pathlib import Path

import numpy as np
import tensorflow as tf

from tests.support.isolation import ROOT

keras, layers = tf.keras, tf.keras.layers
FIXTURE = ROOT / "tests" / "fixtures" / "continued.zip"
OPTIMIZERS = {
    "momentum": lambda: keras.optimizers.SGD(0.1, 0.9),
    "rmsprop": lambda: keras.optimizers.RMSprop(0.01, epsilon=1e-3),
    "centered": lambda: keras.optimizers.RMSprop(0.01, epsilon=1e-3, centered=True),
    "nadam": lambda: keras.optimizers.Nadam(0.01),
    "adadelta": lambda: keras.optimizers.Adadelta(1.0),
    "adamax": lambda: keras.optimizers.Adamax(0.01),
}


def gap(true, predicted):
    """It is right only for targets of the predictions' rank."""
    return tf.reduce_mean(tf.abs(true - predicted), -1)


def batch(step):
    """Each step looks up other words, and has padding."""
    random = np.random.RandomState(step)
    words = random.randint(1 + 2 * (step % 3), 3 + 2 * (step % 3), (4, 3))
    words[1:, 2] = words[3, 1] = 0
    images, per_word, per_image = (random.randn(4, *s) for s in [(2, 1, 2), (3, 1), ()])
    return [words, np.float32(images)], [np.float32(per_word), np.float32(per_image)]


def build(optimizer):
    words, images = keras.Input((3,)), keras.Input((2, 1, 2))
    tags = layers.Dense(1, name="tags")(layers.Embedding(7, 2, mask_zero=True)(words))
    score = layers.Flatten()(layers.BatchNormalization(momentum=0.5, name="norm")(images))
    model = keras.Model([words, images], [tags, layers.Dense(1, name="score")(score)])
    model.compile(optimizer, "mse", metrics=[[], [gap]])
    return model


def go_on(model, fit=keras.Model.fit):
    """Train on two more batches. Give the logs, and the weights after them."""
    logs = [fit(model, *batch(step), shuffle=False, verbose=0).history for step in (1, 2)]
    found = {name: [each[name][0] for each in logs] for name in ("loss", "score_gap")}
    for layer in model.layers:
        kind = layer.name.partition("_")[0]
        found.update({f"{kind} {at}": each for at, each in enumerate(layer.get_weights())})
    return found


def record():
    line = tf.__version__.rpartition(".")[0]
    with tempfile.TemporaryDirectory() as folder:
        for name, optimizer in OPTIMIZERS.items():
            model = build(optimizer())
            model.run_eagerly = True  # In a graph, the Nadam of 2.15 races with itself.
            model.fit(*batch(0), verbose=0)
            model.save(f"{folder}/{name}.h5")
            np.savez(f"{folder}/{name}.npz", **go_on(model))
        with zipfile.ZipFile(FIXTURE, "a", zipfile.ZIP_DEFLATED) as archive:
            for path in sorted(Path(folder).iterdir()):
                archive.write(path, f"{line}/{path.name}")


if __name__ == "__main__":
    record()
