"""Survey every release before Keras 3 and the newest, and write the tables of names from that."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile

from uv import find_uv_bin

from tfcompat._releases import KERAS2_LINES, NEWEST, RELEASES
from tfcompat._tools.environments import standalone_keras
from tools.matrix import select, tox

#: With these lines, ``import keras`` gave a package that only handed on ``tf.keras``.
_WITH_SHIM = ("2.2", "2.3", "2.4")


def _run(line: str, *arguments: str, path: str = "") -> None:
    (release,) = select([line])
    if tox([release], "run", "--notest", "-e", release.environment):
        sys.exit(f"The environment of {line} could not be built.")
    variables = {"PYTHONPATH": path, "TF_USE_LEGACY_KERAS": str(int(release.legacy_keras))}
    python = f".tox/{release.environment}/bin/python"
    subprocess.check_call([python, "-m", *arguments], env={**os.environ, **variables})


def _keras_for(line: str, folder: str) -> str:
    """Install the ``keras`` package that went with the line, and give its folder."""
    target, version = os.path.join(folder, line), standalone_keras.VERSIONS[line]
    needs = () if line in _WITH_SHIM else ("pyyaml==5.3.1", "scipy==1.4.1")
    install = [find_uv_bin(), "pip", "install", "--no-deps", "--python-version", "3.7"]
    subprocess.check_call([*install, "--target", target, f"keras=={version}", *needs])
    return target


with tempfile.TemporaryDirectory() as folder:
    for each in [*KERAS2_LINES, NEWEST.line]:
        survey = os.path.join(folder, f"{each}.json")
        keras = _keras_for(each, folder) if each in standalone_keras.VERSIONS else ""
        _run(each, "tools.names.survey", survey, path=keras * (each in _WITH_SHIM))
        if keras and each not in _WITH_SHIM:
            _run(each, "tools.names.survey", os.path.join(folder, f"{each}-keras.json"), path=keras)
    _run(RELEASES[-1].name, "tools.names.homes", folder)
    _run(NEWEST.name, "tools.names.listing", folder)
