"""A checkpoint holds every variable of an optimizer. The reference is a run that never stopped."""

import json

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.support.keras import assert_close, fit, scope
from tests.support.marks import only_on
from tests.support.own_optimizers import Scattered, Wrapping, X, network, zeros
from tfcompat._platform.tf import has

pytestmark = pytest.mark.skipif(not has.train_step, reason="they are written for 2.2 and later")
each_generation = only_on("2.8", "2.15")

OPTIMIZERS = {"scattered": Scattered, "lazy": lambda: Scattered(lazy=True), "wrapping": Wrapping}


def trained(model, epochs=1, **options):
    fit(model, X, X, batch_size=4, epochs=epochs, **options)
    return model.get_weights()


def described(path):
    with np.load(path) as file:
        return json.loads(str(file["manifest"]))


@each_generation
@pytest.mark.parametrize("kind", OPTIMIZERS)
def test_the_resumed_run_is_the_same(kind, tmp_path, caplog):
    with scope():
        first, loaded, resumed = (network(OPTIMIZERS[kind]()) for _ in range(3))
    trained(first, checkpoint=tmp_path / "run")
    tfcompat.load_checkpoint(loaded, tmp_path / "run")
    expected = trained(first)
    assert_close(trained(loaded), expected, 1e-7)
    assert_close(trained(resumed, 2, checkpoint=tmp_path / "run"), expected, 1e-7)
    assert described(tmp_path / "run")["version"] == 3 and "optimizer" not in caplog.text


@each_generation
def test_an_optimizer_that_has_met_the_weights_in_its_own_order(tmp_path):
    def run(entries, order=-1):
        def step(x):
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean(tf.square(entries["model"](x)))
            weights = entries["model"].trainable_weights[::order]
            entries["optimizer"].apply_gradients(zip(tape.gradient(loss, weights), weights))

        tfcompat.run_replica(step, batch=X)
        return entries["model"].get_weights()

    with scope():
        first, second, third = ({"model": network(), "optimizer": Scattered()} for _ in range(3))
        run(first)
        tfcompat.save_checkpoint(first, tmp_path / "run")
        tfcompat.load_checkpoint(second, tmp_path / "run")
        assert_close(run(second), run(first), 1e-7)
        run(third, order=1)
        with pytest.raises(tfcompat.CheckpointError, match="in another order"):
            tfcompat.load_checkpoint(third, tmp_path / "run")


def test_what_cannot_be_matched_is_refused(tmp_path):
    with scope():
        first, second = network(Scattered()), network(Scattered())
        first.optimizer.state.more = zeros()
        tfcompat.save_checkpoint(first, tmp_path / "run")
        with pytest.raises(tfcompat.CheckpointError, match="differ in state/more"):
            tfcompat.load_checkpoint(second, tmp_path / "run")
        first.optimizer.state.more = {zeros().ref(), zeros().ref()}
        with pytest.raises(tfcompat.UnsupportedError, match="in the set state/more"):
            tfcompat.save_checkpoint(first, tmp_path / "run")


def test_a_file_that_lacks_some_variables_is_reported(tmp_path, caplog):
    with scope():
        first, second = (network(tf.keras.optimizers.SGD(0.1)) for _ in range(2))
        second.optimizer.calls = zeros()
    trained(first, checkpoint=tmp_path / "run")
    tfcompat.load_checkpoint(second, tmp_path / "run")
    assert "does not hold all of the optimizer 'model/optimizer'. calls stays" in caplog.text


@each_generation
def test_each_of_kerass_own_optimizers(tmp_path):
    """Their files are of the version that all releases share. Early Muons keep slots in dicts."""
    names = (
        "Adafactor",
        "Adadelta",
        "Ftrl",
        "Lamb",
        "Muon",
        "Nadam",
        "RMSprop",
        "ScheduleFreeAdamW",
    )
    for name in filter(lambda each: hasattr(tf.keras.optimizers, each), names):
        with scope():
            first, second = (network(getattr(tf.keras.optimizers, name)(0.1)) for _ in range(2))
        trained(first, checkpoint=tmp_path / name)
        tfcompat.load_checkpoint(second, tmp_path / name)
        # The Nadam of 2.11 to 2.15 updates its running product in no fixed order.
        assert_close(trained(second), trained(first), 1e-3 if name == "Nadam" else 1e-7)
        assert described(tmp_path / name)["version"] == 2 or name == "Muon", name
