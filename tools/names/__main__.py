"""Survey every release before Keras 3, and write the tables of names from that."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile

from uv import find_uv_bin

from tfcompat._releases import KERAS2_LINES, RELEASES
from tools.matrix import select, tox

#: With these lines, ``import keras`` gave this package, which only handed on ``tf.keras``.
_WITH_SHIM, _SHIM = ("2.2", "2.3", "2.4"), "keras==2.4.3"


def _run(line: str, *arguments: str, path: str = "") -> None:
    (release,) = select([line])
    if tox([release], "run", "--notest", "-e", release.environment):
        sys.exit(f"The environment of {line} could not be built.")
    variables = {"PYTHONPATH": path, "TF_USE_LEGACY_KERAS": str(int(release.legacy_keras))}
    python = f".tox/{release.environment}/bin/python"
    subprocess.check_call([python, "-m", *arguments], env={**os.environ, **variables})


with tempfile.TemporaryDirectory() as folder:
    shim = os.path.join(folder, "shim")
    subprocess.check_call([find_uv_bin(), "pip", "install", "--no-deps", "--target", shim, _SHIM])
    for each in KERAS2_LINES:
        survey = os.path.join(folder, f"{each}.json")
        _run(each, "tools.names.survey", survey, path=shim * (each in _WITH_SHIM))
    _run(RELEASES[-1].name, "tools.names.homes", folder)
