"""Call the installed command, and make environments for it."""

import functools
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from tfcompat._common.files import cache_folder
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
    return pythons.find_or_fetch(version, cache_folder() / "pythons")


@functools.lru_cache(maxsize=None)
def _installed(release):
    """The packages of the environment that ``compare`` uses too, with their bytecode."""
    with cache.environment(release, []) as python:
        call(python, "-c", "import tensorflow as tf; tf.keras.Model")
    (packages,) = Path(python).parents[1].glob("lib/*/site-packages")
    return packages


def environment(folder, release, *changes):
    """A release's pins, then some packages that move whatever they like. Returns its Python.

    Its files are hard links, so a test that changes one must unlink it first.
    """
    release, python = names.one(release), Path(folder, "bin", "python").absolute()
    uv = BIN / "uv"
    call(uv, "venv", "--python", base_python(release.python), folder, **ONLINE)
    (packages,) = Path(folder).glob("lib/*/site-packages")
    shutil.rmtree(packages)
    shutil.copytree(_installed(release), packages, copy_function=os.link)
    if changes:
        call(uv, "pip", "install", "--python", python, "--no-deps", *changes, **ONLINE)
    return python
