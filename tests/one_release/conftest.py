"""Expected values come from NumPy, or from plain Keras on the running release."""

import tensorflow as tf

from tests.support.with_tensorflow import *  # noqa: F403
from tfcompat._platform.tf import has


def pytest_report_header():
    return f"TensorFlow {has.tensorflow}, Keras {has.keras} ({tf.keras.Model.__module__})"
