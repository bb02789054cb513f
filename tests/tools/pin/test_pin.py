"""``tfcompat pin``, and the names of releases."""

import importlib.util
import os
import sys
from pathlib import Path

import pytest

from tests.support.commands import BIN, ONLINE, base_python, call, refusal, report, tfcompat
from tfcompat._releases import NEWEST, RELEASES


def test_the_command_is_installed_and_has_no_tensorflow_to_import():
    assert importlib.util.find_spec("tensorflow") is None
    assert (
        call(sys.executable, "-m", "tfcompat", "pin", "2.8").stdout == tfcompat("pin", "2.8").stdout
    )
    Path("test_it.py").write_text("def test_it(): pass")
    assert "--tf-replicas" in call(sys.executable, "-m", "pytest", "--help").stdout


@pytest.mark.parametrize(
    "name, version, python",
    [
        *((name, "2.8.4", "3.9") for name in ("2.8", "2.8.4", "v2.8")),
        *(("2.1", "2.1.4", "3.7"), ("2.10", "2.10.1", "3.10")),
        ("latest", NEWEST.version, NEWEST.python),
    ],
)
def test_spellings(name, version, python):
    lines = tfcompat("pin", name).stdout.splitlines()
    assert f"tensorflow=={version}" in lines and f"# Python {python}" in lines
    assert "# Tested on Linux x86-64, on the CPU." in lines
    assert f"tensorflow-cpu=={version}" in report("pin", name, "--cpu")["pins"]


def test_refusals():
    assert "Choose from: 1.13 1.14" in refusal("pin", "2.80")
    assert "last patch, 2.8.4" in refusal("pin", "2.8.0")
    assert "Write 2.9..2.10" in refusal("matrix", "--tf", "2.10..2.9")


@pytest.mark.parametrize(
    "release",
    RELEASES if os.environ.get("TFCOMPAT_TEST_ALL") else RELEASES[:1],
    ids=lambda r: r.name,
)
def test_plain_pip_makes_a_working_tensorflow_of_it(release, project):
    Path("pins.txt").write_text(tfcompat("pin", release.name).stdout)
    call(base_python(release.python), "-m", "venv", "env")
    wanted = ["tensorflow", *["tf-keras"] * release.legacy_keras]
    try:
        pip = ("env/bin/python", "-m", "pip", "install", "--no-compile", "--no-cache-dir")
        call(*pip, "-c", "pins.txt", *wanted, **ONLINE)
        found = report(
            "doctor", "--python", "env", TF_USE_LEGACY_KERAS=str(int(release.legacy_keras))
        )
        assert found["tensorflow"] == release.version and len(found["checks"]) == 8
        call(
            BIN / "uv", "pip", "install", "--python", "env", "--dry-run", "-r", "pins.txt", **ONLINE
        )
    finally:
        call("rm", "-rf", "env")
