"""``tfcompat prepare`` and ``matrix --as``. Running under ``--as`` is tested on each line."""

import configparser
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.support.commands import BIN, ONLINE, call, environment, refusal, report, tfcompat
from tfcompat._behave_as.switch import STARTUP
from tfcompat._releases import NEWEST, companions


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    python = environment(tmp_path_factory.mktemp("newest") / "env", "latest")
    call(BIN / "uv", "pip", "uninstall", "--python", python, "setuptools", "tensorboard")
    return python


def test_it_fills_the_cache_and_leaves_the_environment_alone(python, tmp_path):
    cache = {"TFCOMPAT_CACHE": str(tmp_path / "cache")}
    before = sorted(python.parents[1].glob("lib/*/site-packages/*"))
    first = report("prepare", "1.15", "--python", python, **cache, **ONLINE)
    assert {each["state"] for each in first["packages"]} == {"fetched"}
    second = report("prepare", "1.15", "--python", python, **cache)
    assert {each["state"] for each in second["packages"]} == {"cached"}
    assert sorted(python.parents[1].glob("lib/*/site-packages/*")) == before
    assert not list((tmp_path / "cache").rglob("*.so"))

    # This environment has no SciPy, PyYAML, setuptools, TensorBoard or tfcompat.
    Path("old.py").write_text(
        "import distutils.version, keras, tensorflow as tf\n"
        "keras.callbacks.TensorBoard()\nprint(tf.__version__, keras.__version__)\n"
    )
    inherited = {"TFCOMPAT_AS": "1.15", "PYTHONPATH": str(STARTUP), **cache}
    assert call(python, "old.py", **inherited).stdout == "1.15.5 2.3.1\n"
    assert "keras-2.3.1" in report("cache", "clean", **cache)["packages"]
    assert report("cache", **cache)["packages"] == []


def test_a_wheel_with_another_hash_is_refused(python, tmp_path):
    for each in companions.of("2.15", NEWEST.line):
        name = f"{each.distribution.replace('-', '_')}-{each.version}"
        with zipfile.ZipFile(tmp_path / f"{name}-py3-none-any.whl", "w") as wheel:
            about = f"Metadata-Version: 2.1\nName: {each.distribution}\nVersion: {each.version}\n"
            wheel.writestr(f"{name}.dist-info/METADATA", about)
            wheel.writestr(f"{name}.dist-info/WHEEL", "Wheel-Version: 1.0\n")
    index = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(tmp_path)}
    cache = tmp_path / "cache"
    done = tfcompat(
        "prepare", "2.15", "--python", python, status=2, TFCOMPAT_CACHE=str(cache), **index
    )
    assert "DO NOT MATCH THE HASHES" in done.stderr
    assert list(cache.glob("*/*")) == []


def test_wrong_use_is_refused_before_anything_is_built():
    Path("train.py").touch()
    assert "--as 2.8" in refusal("run", "train.py")
    assert "later 2.15" in refusal("run", "train.py", "--tf", "2.8", "--as", "2.15")
    assert "later 2.8" in refusal("compare", "train.py", "--tf", "2.4", "2.22", "--as", "2.8")
    assert "No change is called" in refusal("run", "train.py", "--as", "2.8", "--without", "x")
    assert "TensorFlow is not installed" in refusal("prepare", "2.8")


def test_matrix_has_the_later_releases_behave():
    Path("tox.ini").write_text("[testenv]\nset_env = PYTHONPATH = src\n")
    tfcompat("matrix", "--tf", "2.8", "2.22", "--as", "2.8", "--without", "moments")
    keys = ("-k", "set_env", "commands_pre", "deps")
    shown = subprocess.check_output([sys.executable, "-m", "tox", "config", *keys], text=True)
    tox = configparser.ConfigParser(interpolation=None)
    tox.read_string(shown)
    old, new = tox["testenv:tf2.8"], tox["testenv:tf2.22"]
    assert "TFCOMPAT_AS" not in old["set_env"]
    assert new["commands_pre"] == "python -m tfcompat prepare 2.8" and "tfcompat" in new["deps"]
    for setting in ("TFCOMPAT_AS=2.8.4", "WITHOUT=moments", "_behave_as/startup:src"):
        assert setting in new["set_env"]
