"""A sample of ``make differences``, against what plain Keras left in ``fixtures/drawn.zip``."""

import zipfile

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.support import drawn_runs as runs
from tests.support.drawn_layers import CUSTOM, WideDraw
from tests.support.isolation import ROOT
from tests.support.marks import later_lines, outside_ci
from tests.support.model_zoo import LINE, SUFFIX

pytestmark = pytest.mark.skipif(LINE < (2, 8), reason="the models need later layers")
#: Between them they meet most rules of ``_platform/meanings``.
SAMPLES = [pytest.param((3, 13, 39), id="few"), pytest.param((19, 36, 58, 82), marks=outside_ci)]


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drawn")
    with zipfile.ZipFile(ROOT / "tests" / "fixtures" / "drawn.zip") as archive:
        archive.extractall(folder)
    return folder


def verdicts(folder, way, line, seeds):
    return {seed: runs.compare(folder, way, line, seed) for seed in seeds}


@pytest.mark.parametrize("job", ["load:2.15", "load:2.22", "keras2:2.15", "portable:2.15"])
@pytest.mark.parametrize("seeds", SAMPLES)
def test_drawn_models_compute_what_they_did(job, seeds, stored, fresh):
    way, line = job.split(":")
    if way != "portable" and LINE < (2, 11):
        pytest.skip("these draws have later parts")
    if way == "keras2" and LINE < (2, 15):
        pytest.skip("the switch is for later releases")
    found = fresh(verdicts, stored, way, line, seeds)
    assert {seed: why for seed, (verdict, why) in found.items() if verdict == runs.DIFFERS} == {}
    assert [verdict for verdict, _ in found.values()].count(runs.AGREES) >= 3


@later_lines
def test_a_later_model_trains_as_it_did_on_an_earlier_release(stored, fresh):
    """They have Adagrad, ``global_clipnorm``, and masked batch norm in ``TimeDistributed``."""
    found = fresh(verdicts, stored, "load", "2.15", (12, 28, 47))
    assert list(found.values()) == [(runs.AGREES, "")] * 3


@pytest.mark.parametrize("line", ["2.15", "2.22"])
def test_a_loaded_model_keeps_its_masks_when_it_is_saved_again(line, stored, tmp_path):
    """One of the two merges in this model is inside a layer of the user's."""
    home, again = stored / line / "plain", str(tmp_path / f"again{SUFFIX}")
    x, wanted = runs.stored_prediction(home, 3)
    model = tfcompat.load_model(home / "3.keras", custom_objects=CUSTOM, compile=False)
    model.save(again)
    for each in (model, tfcompat.load_model(again, custom_objects=CUSTOM)):
        np.testing.assert_allclose(np.ravel(each(x)[0]), wanted, atol=1e-5)


def test_keras_opens_the_stand_ins(stored, tmp_path):
    home, again = stored / "2.15" / "plain", str(tmp_path / f"again{SUFFIX}")
    x, wanted = runs.stored_prediction(home, 13)
    tfcompat.load_model(home / "13.keras", custom_objects=CUSTOM, compile=False).save(again)
    model = tf.keras.models.load_model(again, custom_objects=CUSTOM)
    np.testing.assert_allclose(np.ravel(model(x)), wanted, atol=1e-5)


def saved_in_portable_mode(path):
    tfcompat.set_deterministic(0, portable=True, ops=False)
    draw = WideDraw(13)
    model = runs.randomised(draw.build(), 13)
    model.save(path)
    x = [tf.constant(each) for each in draw.columns(6)[0]]
    return [each.numpy() for each in x], model(x).numpy()


def test_a_model_that_was_saved_in_portable_mode_keeps_its_masks(tmp_path, fresh):
    path = str(tmp_path / f"model{SUFFIX}")
    x, wanted = fresh(saved_in_portable_mode, path)
    model = tfcompat.load_model(path, custom_objects=CUSTOM, compile=False)
    np.testing.assert_allclose(model([tf.constant(each) for each in x]), wanted, atol=1e-5)
