"""Call the installed command, and make environments for it."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tfcompat._releases import names
from tfcompat._tools.environments import cache, pythons

BIN = Path(sys.executable).parent
#: For installing packages, which is the one thing that may leave this machine.
ONLINE = {"PYTHONPATH": "", "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}


def call(*command, status=0, **variables):
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, env={**os.environ, **variables}
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done


def tfcompat(*arguments, status=0, **variables):
    done = call(BIN / "tfcompat", *arguments, status=status, **variables)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def report(command, *arguments, status=0, **variables):
    return json.loads(tfcompat(command, "--json", *arguments, status=status, **variables).stdout)


def refusal(*arguments):
    return tfcompat(*arguments, status=2).stderr


def base_python(version):
    return pythons.find_or_fetch(version, cache.home() / "pythons")


def environment(folder, release, *changes):
    """A release's pins, then some packages that move whatever they like. Returns its Python."""
    release, python = names.one(release), Path(folder, "bin", "python").absolute()
    uv = BIN / "uv"
    call(uv, "venv", "--python", base_python(release.python), folder, **ONLINE)
    call(uv, "pip", "install", "--python", python, "-r", release.pins.as_uri(), **ONLINE)
    if changes:
        call(uv, "pip", "install", "--python", python, "--no-deps", *changes, **ONLINE)
    return python
