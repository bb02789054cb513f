"""What ``tfcompat migrate`` makes of a script trains as NumPy does, and as the script did."""

import contextlib
import random
import runpy

import numpy as np
import pytest

from tests.support import reference
from tests.support.eras import ERAS, era
from tests.support.keras import RATE, assert_close
from tests.support.marks import main_lines
from tests.support.tpu import chip, host
from tfcompat._platform.tf import has, tf

pytestmark = main_lines
START = reference.initial_weights()
X, Y = reference.data(32)
GIVEN = {"X": X.astype("float32"), "Y": Y.astype("int32"), "START": START, "RATE": RATE}


def run(path, has_tpu):
    host.stub_metadata_service()
    with chip.remote(cores=2) if has_tpu else contextlib.nullcontext() as tpu:
        left = runpy.run_path(path, {**GIVEN, "LOSS": "sparse_categorical_crossentropy"})
        expected = reference.sgd_epoch(START, X, Y, 16, RATE)
        assert_close(left["model"].get_weights(), expected)
        for name, value in reference.scores(expected, X, Y).items():
            if name in left:
                assert_close([left[name]], [value])
        return (tpu.starts, tpu.computations) if has_tpu else left["strategy"].num_replicas_in_sync


@pytest.mark.parametrize("name", ERAS)
def test_on_a_tpu(fresh, tmp_path, name):
    if name == "custom_loop" and has.sessions:
        pytest.skip("the script's own loop needs eager execution")
    (tmp_path / "script.py").write_text(era(name)[1])
    starts, computations = fresh(run, str(tmp_path / "script.py"), True)
    assert starts and computations


def test_the_fallback_is_one_device(fresh, tmp_path):
    (tmp_path / "script.py").write_text(era("kaggle")[1])
    assert fresh(run, str(tmp_path / "script.py"), False) == 1


def seed(number):
    random.seed(number)
    np.random.seed(number)
    tf.compat.v1.set_random_seed(number)


def run_seeded(path):
    left = runpy.run_path(path, {"seed": seed, "PATH": f"{path}.h5"})
    return [left[name].get_weights() for name in ("model", "loaded")], left["penalty"]


def test_a_seeded_script_keeps_its_numbers(fresh, tmp_path):
    paths = [tmp_path / "before.py", tmp_path / "after.py"]
    for path, code in zip(paths, era("plain/seeded")):
        path.write_text(code)
    (trained, loaded), penalty = fresh(run_seeded, str(paths[1]))
    assert_close([penalty["l1"], penalty["l2"]], [0.01, 0.01])
    np.testing.assert_equal(loaded, trained)
    if not has.keras3:
        np.testing.assert_equal(trained, fresh(run_seeded, str(paths[0]))[0][0])
