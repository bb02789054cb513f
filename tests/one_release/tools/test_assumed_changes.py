"""The recorder of ``compare`` knows what it changed in a script."""

import logging
import random

import numpy as np
import tensorflow as tf

import tfcompat
from tests.support.keras import layers
from tfcompat._common.state import state
from tfcompat._tools.compare.recorder.forced_seed import ForcedSeed
from tfcompat._tools.compare.recorder.recording import Recorder

X = np.ones((4, 1), "float32")


def line(optimizer="sgd"):
    model = tf.keras.Sequential([layers.Dense(1, input_shape=(1,))])
    model.compile(optimizer, "mse")
    return model


def seed(**options):
    tfcompat.set_deterministic(5, ops=False, **options)


SCRIPTS = [
    (lambda: (seed(portable=True), np.random.rand(), line()), []),
    (lambda: (np.random.seed(1), np.random.rand(), seed(portable=True)), []),
    (lambda: (np.random.seed(1), line()), ["seed"]),
    (lambda: (seed(portable=True), seed()), ["portable"]),
    (lambda: (np.random.rand(), seed(portable=True)), ["early_seed"]),
    (lambda: (random.random(), random.seed(1), seed(portable=True)), ["early_seed"]),
    (lambda: (line(), seed()), ["early_seed", "portable"]),
]


def assumed_of_each_script():
    found = []
    for script, _ in SCRIPTS:
        forced = ForcedSeed()
        with forced.applied():
            with forced.importing():
                random.random()
            forced.start_portable_mode()
            script()
            found.append(forced.assumed())
    state.reset()
    return found


def test_only_the_seeding_that_a_script_lacks_is_assumed(fresh):
    assert fresh(assumed_of_each_script) == [assumed for _, assumed in SCRIPTS]


def noisy(x):
    return x + tf.random.normal([])


def portable_with_silent_logs():
    logging.disable()
    seed(portable=True)
    recorder = Recorder(portable=True)
    model = tf.keras.Sequential([layers.Dense(1, input_shape=(1,)), layers.Lambda(noisy)])
    model.compile("sgd", "mse")
    model.fit(X, X, verbose=0)
    return recorder.finish()


def test_a_rerouted_fit_and_a_silenced_warning_are_recorded(fresh):
    record = fresh(portable_with_silent_logs)
    assert record["assumed"] == ["fit"]
    assert {each.partition(":")[0] for each in record["warnings"]} == {"Not portable"}
