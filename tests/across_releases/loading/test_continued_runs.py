"""A loaded model trains on as it did on the release that saved it."""

import zipfile

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.support import continued_runs as runs
from tests.support.keras import scope
from tests.support.logs import warnings_in
from tests.support.marks import later_lines
from tests.support.model_zoo import LINE
from tfcompat._platform.tf import has

pytestmark = pytest.mark.skipif(LINE < (2, 8), reason="a masked loss needs compute_loss")
SAVERS = ["2.8", "2.15"]


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("continued")
    with zipfile.ZipFile(runs.FIXTURE) as archive:
        archive.extractall(folder)
    return folder


def load(path):
    return tfcompat.load_model(path, custom_objects={"gap": runs.gap})


def assert_as_recorded(found, path):
    wanted = np.load(path.with_suffix(".npz"))
    assert sorted(found) == sorted(wanted)
    for name in wanted:
        np.testing.assert_allclose(found[name], wanted[name], rtol=1e-4, atol=1e-6, err_msg=name)


@pytest.mark.parametrize(
    "optimizer",
    [
        pytest.param(name, marks=() if name == "rmsprop" else later_lines)
        for name in runs.OPTIMIZERS
    ],
)
@pytest.mark.parametrize("saver", SAVERS)
def test_fit_goes_on_by_the_saved_formulas(saver, optimizer, stored, caplog):
    if (saver, optimizer) == ("2.15", "nadam") and LINE >= (2, 11) and not has.keras3:
        pytest.skip("this Nadam counts its steps in Python, and loses the count in any file")
    path = stored / saver / f"{optimizer}.h5"
    model = load(path)
    model.run_eagerly = optimizer != "momentum"
    assert_as_recorded(runs.go_on(model), path)
    assert not warnings_in(caplog)
    assert not [each for each in model.layers if "tfcompat" in type(each).__module__]


def continued_on_replicas(path):
    with scope(2, sync_batch_norm=True):
        model = load(path)
    return runs.go_on(model, tfcompat.fit_dataset)


@later_lines
@pytest.mark.parametrize("saver", SAVERS)
def test_so_do_replicas(saver, stored, fresh):
    path = stored / saver / "momentum.h5"
    assert_as_recorded(fresh(continued_on_replicas, path), path)


def continued_under_the_switch(path):
    tfcompat.enable_keras2_behavior()
    model = load(path)
    model.run_eagerly = True
    return runs.go_on(model)


def test_the_switch_applies_no_rule_a_second_time(stored, fresh):
    path = stored / "2.8" / "rmsprop.h5"
    assert_as_recorded(fresh(continued_under_the_switch, path), path)


def test_a_new_compile_has_the_loss_of_the_running_release(stored):
    model, plain = load(stored / "2.8" / "nadam.h5"), runs.build("sgd")
    plain.set_weights(model.get_weights())
    model.compile("sgd", "mse")
    found, wanted = (
        each.evaluate(*runs.batch(1), verbose=0, return_dict=True) for each in (model, plain)
    )
    assert found["loss"] == pytest.approx(wanted["loss"], rel=1e-5)


def test_a_model_that_is_saved_again_opens_in_plain_keras(stored, tmp_path):
    model, again = load(stored / "2.8" / "rmsprop.h5"), str(tmp_path / "again.h5")
    model.save(again)
    x = [tf.constant(each) for each in runs.batch(1)[0]]
    np.testing.assert_allclose(tf.keras.models.load_model(again, compile=False)(x)[1], model(x)[1])


def continued_by_legacy_optimizer(path, folder):
    tfcompat.enable_keras2_behavior()
    from tensorflow.keras.optimizers import legacy

    loaded = load(path)
    model = runs.build(legacy.RMSprop(0.01, epsilon=1e-3))
    model.set_weights(loaded.get_weights())
    model.optimizer.build(model.trainable_weights)
    model.optimizer.set_weights(loaded.optimizer.get_weights())
    model.save(str(folder / "again.keras"))
    with pytest.raises(tfcompat.UnsupportedError, match="behave_as"):
        type("Own", (legacy.Adam,), {})
    again = tf.keras.models.load_model(folder / "again.keras", {"gap": runs.gap})
    return [runs.go_on(each)["score 0"] for each in (model, again, load(folder / "again.keras"))]


@later_lines
@pytest.mark.skipif(not has.keras3, reason="Keras 2 has these itself")
def test_a_legacy_optimizer_has_the_earlier_formulas_also_from_a_file(stored, tmp_path, fresh):
    """The kernel that is compared owes nothing to the masked loss."""
    path = stored / "2.8" / "rmsprop.h5"
    wanted = np.load(path.with_suffix(".npz"))["score 0"]
    found = fresh(continued_by_legacy_optimizer, path, tmp_path)
    np.testing.assert_allclose(found, [wanted] * 3, rtol=1e-4)
