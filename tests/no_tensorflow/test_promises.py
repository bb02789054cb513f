"""Names and numbers that version 0.1 has left in its users' files. None of them may change."""

import configparser
import os
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest

import tfcompat
from tests.support import reference
from tests.support.isolation import ROOT
from tfcompat._platform import seeds

STORED = ROOT / "tests" / "fixtures" / "v0.1"


def unpickled(name):
    value = pickle.loads((STORED / f"{name}.pickle").read_bytes())
    assert type(pickle.loads(pickle.dumps(value))) is type(value)
    return value


def python(folder, *arguments):
    path = os.pathsep.join([os.environ["PYTHONPATH"], str(ROOT)])
    done = subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": path, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_pickled_determinism_report():
    report = unpickled("determinism_report")
    assert report.seed == 7 and "NumPy" in report.applied[0] and len(report.not_covered) == 3


def test_a_pickled_history():
    (x, y), start = reference.data(16), reference.initial_weights()
    history = unpickled("history")
    assert sorted(history) == ["accuracy", "loss"]
    for epoch, weights in enumerate([start, reference.sgd_step(start, x, y, 0.5)]):
        for name, value in reference.scores(weights, x, y).items():
            np.testing.assert_allclose(history[name][epoch], value, rtol=1e-5)


def test_a_pickled_error():
    with pytest.raises(tfcompat.CheckpointError, match=r"no checkpoint at missing\.npz"):
        raise unpickled("error")


def test_the_numbers_that_start_each_streams_key():
    names = "TRAINING BATCHES AUGMENTATION WEIGHTS OWN_SEED VALIDATION INFERENCE CUSTOM_STEP"
    assert [seeds.Use[name] for name in [*names.split(), "ELSEWHERE"]] == list(range(9))
    assert seeds.VERSION == 1


def test_the_entry_points_keep_their_names():
    """Users switch the plugin off with ``-p no:tfcompat``."""
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    for group in ("pytest11", "console_scripts"):
        assert setup["options.entry_points"][group].split()[:2] == ["tfcompat", "="]


def test_matrix_replaces_the_files_that_it_wrote_then(tmp_path):
    project = tmp_path / "project"
    shutil.copytree(STORED / "matrix", project)
    workflow = project / ".github" / "workflows" / "tensorflow.yml"
    workflow.parent.mkdir(parents=True)
    (project / workflow.name).rename(workflow)
    theirs = (project / "tox.ini").read_text().partition("# begin")[0]
    python(project, "-m", "tfcompat", "matrix", "--tf", "2.8", "2.9")
    text = (project / "tox.ini").read_text()
    sections = [line for line in text.splitlines() if line.startswith("[testenv:")]
    assert text.startswith(theirs) and sections == ["[testenv:tf2.8]", "[testenv:tf2.9]"]
    assert "tf2.9" in workflow.read_text() and "tf1.15" not in workflow.read_text()
