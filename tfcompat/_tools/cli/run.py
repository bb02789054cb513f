"""Run an unchanged script on a pinned release."""

from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path

from tfcompat._errors import InputError
from tfcompat._releases import Release, names
from tfcompat._tools.cli.shared import add_requirements
from tfcompat._tools.environments import cache, requirements, standalone_keras


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s SCRIPT --tf RELEASE [-r FILE] [-- the script's arguments]"
    parser.add_argument("script", metavar="SCRIPT", help="it runs unchanged, in this folder")
    parser.add_argument("--tf", required=True, metavar="RELEASE", help="such as 1.15 or latest")
    add_requirements(parser, "more packages for the environment")


def run(options: argparse.Namespace) -> int:
    """The script takes this process's place, and so has its terminal, signals and exit status."""
    script, release = options.script, names.one(options.tf)
    if not os.path.isfile(script):
        raise InputError(f"There is no script at {script}.")
    if script.endswith(".ipynb"):
        raise InputError("run takes scripts. Convert it first: jupyter nbconvert --to script")
    if options.json:
        raise InputError("run reports nothing. Put the script's own --json after --.")
    wanted = requirements.read(options.requirement)
    wanted += standalone_keras.needed_by(Path(script), release, wanted)
    with cache.environment(release, wanted) as python:
        sys.stderr.flush()
        os.execve(python, [python, "--", script, *options.arguments], _variables(python, release))


def _variables(python: str, release: Release) -> dict[str, str]:
    """Those of an activated environment, in which tfcompat can be imported."""
    programs = Path(python).parent
    paths = filter(None, [str(cache.own_package()), os.environ.get("PYTHONPATH")])
    return {
        "KERAS_BACKEND": "tensorflow",
        **{name: value for name, value in os.environ.items() if name != "PYTHONHOME"},
        "PATH": os.pathsep.join([str(programs), *os.get_exec_path()]),
        "PYTHONPATH": os.pathsep.join(paths),
        "VIRTUAL_ENV": str(programs.parent),
        "TF_USE_LEGACY_KERAS": str(int(release.legacy_keras)),
    }
