"""Portable mode trains to the same stored results on every release."""

import pytest

from tests.support.logs import warnings_in
from tests.support.marks import main_lines
from tests.support.portable import in_keras, in_numpy


@pytest.mark.parametrize(
    ("name", "optimizer", "replicas"),
    [
        ("mlp", "sgd", 1),
        ("mlp", "rmsprop", 1),
        ("mlp", "adam", 8),
        ("conv", "adam", 1),
        ("lstm", "sgd", 1),
        ("gru", "rmsprop", 1),
        pytest.param("lstm", "adam", 2, marks=main_lines),
    ],
)
def test_a_hundred_steps_match_numpy(name, optimizer, replicas, caplog):
    model = in_keras.build(name, optimizer, replicas)
    assert in_numpy.difference(model.get_weights(), in_numpy.initial_weights(name)) < 1e-6
    assert in_numpy.difference(in_keras.train(model, name), in_numpy.stored(name, optimizer)) < 1e-4
    assert warnings_in(caplog) == []


@main_lines
def test_xla_changes_nothing():
    results = in_keras.train(in_keras.build("mlp", "sgd"), "mlp", jit_compile=True)
    assert in_numpy.difference(results, in_numpy.stored("mlp", "sgd")) < 1e-4
