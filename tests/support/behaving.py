"""Run programs in new interpreters that behave as an earlier release."""

import functools
import json
import os
import subprocess
import sys
import textwrap

import pytest

from tests.support.isolation import ROOT
from tfcompat._behave_as.switch import variables_for
from tfcompat._platform.tf import has
from tfcompat._platform.versions import line_of, major_minor
from tfcompat._releases import names

INSTALLED = line_of(has.tensorflow)
#: All lines share it, and it outlasts a run.
CACHE = {"TFCOMPAT_CACHE": str(ROOT / ".tox" / "companions")}


@functools.lru_cache(maxsize=None)
def _prepare(line):
    """This installs packages, and so may leave the machine."""
    variables = {**os.environ, **CACHE, "PYTHONPATH": ""}
    command = [sys.executable, "-m", "tfcompat", "prepare", line]
    subprocess.run(command, env=variables, cwd=ROOT, check=True)


def prepared(line):
    """The variables under which ``behave_as(line)`` works. Skips unless it is an earlier line."""
    if major_minor(line) >= major_minor(INSTALLED):
        pytest.skip(f"{line} is not before the running release")
    _prepare(line)
    return CACHE


def python(*arguments, folder=ROOT, status=0, **variables):
    given = {**os.environ, **variables}
    given["PYTHONPATH"] += os.pathsep + str(ROOT)
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, env=given, cwd=folder, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def answer(done):
    return json.loads(done.stdout.splitlines()[-1])


def behaving_as(line, *without):
    return {**prepared(line), **variables_for(names.earlier(line), without, os.environ)}


def printed_by(programs, **variables):
    return answer(python("-m", "tests.support.old_programs", *programs, **variables))


def run_script(folder, code, **variables):
    """Run code that leaves what it has found in ``result``."""
    text = textwrap.dedent(code) + "\nimport json; print(json.dumps(result))\n"
    (folder / "script.py").write_text(text)
    return answer(python("script.py", folder=folder, **variables))
