"""Checkpoints that other releases wrote."""

import pytest

import tfcompat
from tests.support import cases, own_optimizers, saved_runs
from tests.support.keras import FEW, assert_close, fit, scope
from tests.support.marks import only_on
from tests.support.portable import in_keras, in_numpy
from tests.support.saved_runs import FIXTURES
from tfcompat import load_checkpoint
from tfcompat._platform.tf import has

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


@only_on("2.8", "2.15")
@pytest.mark.skipif(not has.train_step, reason="they are written for 2.2 and later")
def test_a_file_of_version_3_with_optimizers_of_the_users():
    """Their classes differ between the generations of Keras's, so each has a file."""
    writer = "2.8" if own_optimizers.IS_OLDER else "2.22" if has.keras3 else "2.15"
    with scope():
        loaded, unbroken = (own_optimizers.network(own_optimizers.Wrapping()) for _ in range(2))
    load_checkpoint(loaded, FIXTURES / f"{writer}-wrapping.npz")
    for model, epochs in [(loaded, 1), (unbroken, 2)]:
        fit(model, own_optimizers.X, own_optimizers.X, batch_size=4, epochs=epochs)
    assert_close(loaded.get_weights(), unbroken.get_weights())
