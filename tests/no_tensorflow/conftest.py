"""These tests never import TensorFlow, whether it is installed or not."""

import sys

import pytest


@pytest.fixture(autouse=True)
def without_tensorflow():
    yield
    loaded = {"tensorflow", "keras", "tf_keras"} & set(sys.modules)
    assert not loaded, "Run tests/no_tensorflow by itself, and move what needs TensorFlow out."
