"""The pytest plugin, in a project of its own."""

import os
import subprocess
import sys

import tensorflow as tf

from tests.support.marks import main_lines

LINE = ".".join(tf.__version__.split(".")[:2])
USED = f"""
import numpy as np, pytest, tensorflow as tf, tfcompat

@pytest.mark.tf("=={LINE}")
@pytest.mark.tf(">=1.13, <={LINE}", keras=">=2")
def test_replicas():
    assert tfcompat.get_strategy().num_replicas_in_sync == 3

@pytest.mark.tf(">{LINE}", reason="a new op")
def test_newer():
    assert False

@pytest.mark.tf(keras="<2")
def test_older_keras():
    assert False

@pytest.mark.tf("two")
def test_bad_mark():
    assert False

seen = []

@pytest.mark.parametrize("again", [0, 1])
def test_seeded_and_clean(tf_seed, again):
    assert tf_seed == 7 and np.random.rand() == np.random.RandomState(7).rand()
    model = tf.keras.Sequential([tf.keras.layers.Dense(2, input_shape=(2,))])
    seen.append((model.layers[0].name, model.get_weights()[0].tolist()))
    assert seen[-1] == seen[0] and model.get_weights()[0].dtype == "float32"
    if hasattr(tf, "contrib"):
        tf.keras.backend.set_floatx("float16")
    else:
        assert model(np.ones((1, 2), "float32")).dtype == "float32"
        tfcompat.set_precision("mixed")
"""


def run(folder, tests, *options):
    (folder / "test_it.py").write_text(tests)
    # Installed, it is found by itself; the tests of the commands show that.
    options += (
        "-p",
        "no:tfcompat",
        "-p",
        "tfcompat._tools.pytest_plugin",
        "--strict-markers",
        "-rs",
    )
    path = os.pathsep.join([os.environ["PYTHONPATH"], os.getcwd()])
    return subprocess.run(
        [sys.executable, "-m", "pytest", *options],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": path},
        capture_output=True,
        text=True,
    ).stdout


@main_lines
def test_marks_fixture_and_replicas(tmp_path):
    printed = run(tmp_path, USED, "--tf-replicas", "3", "--tf-seed", "7")
    assert "3 passed, 2 skipped" in printed and "1 error" in printed, printed
    assert f"needs TensorFlow >{LINE}, not {tf.__version__}: a new op" in printed
    assert "'two' is no range of versions" in printed and "3 CPU replicas" in printed


def test_unused_it_shows_the_versions_and_imports_nothing(tmp_path):
    tests = "import sys\ndef test_it(): assert not {'tensorflow', 'numpy'} & set(sys.modules)"
    printed = run(tmp_path, tests)
    (header,) = [line for line in printed.splitlines() if line.startswith("tfcompat: tensorflow")]
    assert f" {tf.__version__}," in header and "1 passed" in printed
