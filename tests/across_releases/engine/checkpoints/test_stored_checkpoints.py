"""Checkpoints that other releases wrote."""

import pytest

import tfcompat
from tests.support import cases, saved_runs
from tests.support.keras import (
    FEW,
    assert_close,
)
from tests.support.portable import in_keras, in_numpy
from tests.support.saved_runs import FIXTURES
from tfcompat import load_checkpoint

WRITERS = ["1.13", "2.22"]


@pytest.mark.parametrize(("name", "optimizer"), saved_runs.RUNS)
def test_the_oldest_and_the_newest_lines_files_train_on_as_numpy_does(name, optimizer):
    model = in_keras.build(name, optimizer, FEW if name == "mlp" else 1)
    for writer in WRITERS:
        assert load_checkpoint(model, FIXTURES / f"{writer}-{name}.npz") == {}
        losses, *weights = in_numpy.stored(name, optimizer)
        results = in_keras.train(model, name, in_numpy.EPOCHS - saved_runs.EPOCHS)
        assert in_numpy.difference(results, [losses[saved_runs.EPOCHS :], *weights]) < 1e-4


def test_each_weight_of_a_tangled_model_finds_its_place():
    model = saved_runs.tangled(2)  # It has no weights yet, and would draw other ones.
    for writer in WRITERS:
        numbers = load_checkpoint({"net": model}, FIXTURES / f"{writer}-tangled.npz")
        assert_close([tfcompat.predict_dataset(model, cases.X)[:, 0].std()], [numbers["score"]])
