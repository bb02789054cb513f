"""Runs that version 0.1 stopped, on TensorFlow 2.8."""

import json
import shutil

import numpy as np
import tensorflow as tf

from tests.support import released
from tests.support.portable import in_keras, in_numpy

#: A checkpoint finds its place in each random stream by these keys.
COUNTS = {
    "batches in order": 1,
    "batches shuffled": 2,
    "custom steps": 6,
    "inference passes": 2,
    "inference steps": 0,
}


def test_an_interrupted_run_goes_on_to_numpys_results(tmp_path):
    path, epochs = shutil.copy(str(released.FOLDER / "interrupted.npz"), str(tmp_path)), []
    watch = tf.keras.callbacks.LambdaCallback(on_epoch_end=lambda epoch, _: epochs.append(epoch))
    model = in_keras.build("mlp", "adam")
    results = in_keras.train(model, "mlp", callbacks=[watch], checkpoint=path)
    assert epochs == list(range(released.FINISHED, in_numpy.EPOCHS))
    assert in_numpy.difference(results, in_numpy.stored("mlp", "adam")) < 1e-4


def test_the_streams_are_counted_under_the_same_keys(tmp_path):
    with np.load(released.FOLDER / "counters.npz") as file:
        stored = json.loads(str(file["manifest"]))["random"]["counts"]
    assert released.counters(tmp_path / "now.npz") == stored == COUNTS
