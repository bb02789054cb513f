"""What version 0.1 wrote, and how it was made. It uses public names only.

``python -m tests.support.released FOLDER WHAT ...`` writes such files with the tfcompat at hand.
"""

import json
import os
import pickle
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf

import tfcompat
from tests.support import reference
from tests.support.keras import layers, scope, softmax_regression
from tests.support.portable import in_keras

FOLDER = Path(__file__).parents[1] / "fixtures" / "v0.1"
KERNEL, BIAS = np.array([[1.0, -2.0, 0.5], [0.25, 3.0, -1.0]]), np.array([0.1, 0.2, 0.3])
#: The run in ``interrupted.npz`` had finished this many epochs.
FINISHED = 4


def with_our_layers():
    x = tf.keras.Input((4, 5, 2))
    flipped = tfcompat.layers.RandomFlip("vertical", seed=1, name="flip")(x)
    turned = tfcompat.layers.RandomRotation((0.1, 0.2), "wrap", seed=2, name="turn")(flipped)
    grown = tfcompat.layers.UpSampling2D((2, 3), name="grow")(layers.Conv2D(3, 1)(turned))
    model = tf.keras.Model(x, grown)
    model.set_weights([KERNEL[None, None], BIAS])
    return model


def counters(path):
    """Draw from each stream that a checkpoint counts, and return the counts that it holds."""
    tfcompat.set_deterministic(1, ops=False, portable=True)
    x, y = reference.data(8)
    model, dropout = softmax_regression(), layers.Dropout(0.5)
    tfcompat.fit_dataset(model, x, y, validation_data=(x, y), verbose=0)
    tfcompat.evaluate_dataset(model, x, y)
    tfcompat.predict_dataset(model, x)
    for shuffle in (False, True, True):
        for batch in tfcompat.batches(x, batch_size=4, shuffle=shuffle):
            with scope():
                tfcompat.run_replica(lambda x: dropout(x, training=True), batch=batch)
    tfcompat.save_checkpoint(model, path)
    with np.load(path) as file:
        return json.loads(str(file["manifest"]))["random"]["counts"]


def write_model(folder):
    suffix = "h5" if hasattr(tf.keras.Model, "predict_generator") else "keras"
    with_our_layers().save(str(folder / f"{os.environ['TFCOMPAT_RELEASE']}-layers.{suffix}"))


def write_own_parts(folder):
    """Models that hold a layer or a function from a private module, which has moved since."""
    x = tf.keras.Input((2,))
    if hasattr(tf.keras.Model, "predict_generator"):
        tfcompat.set_deterministic(1, ops=False, portable=True)
        name, y = "slope", layers.Dense(3, "hard_sigmoid")(x)
    else:
        tfcompat.enable_keras2_behavior()
        name, y = "ops", tf.square(layers.Dense(3)(x))
    model = tf.keras.Model(x, y)
    model.set_weights([KERNEL, BIAS])
    model.save(str(folder / f"{os.environ['TFCOMPAT_RELEASE']}-{name}.keras"))


def write_checkpoint(folder):
    def stop(epoch, _):
        if epoch == FINISHED:
            raise KeyboardInterrupt

    model = in_keras.build("mlp", "adam")
    stopper = tf.keras.callbacks.LambdaCallback(on_epoch_begin=stop)
    try:
        in_keras.train(model, "mlp", callbacks=[stopper], checkpoint=folder / "interrupted.npz")
    except KeyboardInterrupt:
        print(counters(folder / "counters.npz"))


def write_pickles(folder):
    x, y = reference.data(16)
    found = {"determinism_report": tfcompat.set_deterministic(7, ops=False)}
    history = tfcompat.fit_dataset(softmax_regression(), x, y, epochs=2, verbose=0)
    found["history"] = history.history
    try:
        tfcompat.load_checkpoint({}, "missing.npz")
    except tfcompat.CheckpointError as error:
        found["error"] = error
    for name, value in found.items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(value, protocol=4))


if __name__ == "__main__":
    for what in sys.argv[2:]:
        globals()[f"write_{what}"](Path(sys.argv[1]))
