"""Run an unchanged script on a pinned release, or have the installed release behave as another."""

from __future__ import annotations

import argparse
import contextlib
import os
import sys
from pathlib import Path

from tfcompat._behave_as import plan
from tfcompat._behave_as.switch import variables_for
from tfcompat._errors import InputError
from tfcompat._releases import Release, names
from tfcompat._tools.cli.shared import add_behavior, add_requirements, named_release
from tfcompat._tools.environments import cache, project, requirements, standalone_keras
from tfcompat._tools.environments.preparing import Preparation
from tfcompat._tools.environments.requirements import Line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = (
        "%(prog)s (SCRIPT | -m MODULE) [--as RELEASE] [--tf RELEASE] [options] [-- its arguments]"
    )
    program = parser.add_mutually_exclusive_group(required=True)
    program.add_argument("script", nargs="?", metavar="SCRIPT", help="it runs in this folder")
    program.add_argument("-m", dest="module", metavar="MODULE", help="as in python -m MODULE")
    add_behavior(parser)
    parser.add_argument(
        "--tf", metavar="RELEASE", help="run on this one, such as 1.15 or latest, not the project's"
    )
    add_requirements(parser, "the packages for its environment")


def run(options: argparse.Namespace) -> int:
    """The script takes this process's place, and so has its terminal, signals and exit status."""
    _check(options)
    named, python, variables = named_release(options), sys.executable, dict(os.environ)
    with contextlib.ExitStack() as held:
        if options.tf or not named:
            release, wanted = _release_and_requirements(options)
            if named:
                plan.make(named, release.version)  # An error should not wait for the building.
            if options.script:
                wanted += standalone_keras.needed_by(Path(options.script), release, wanted)
            python = held.enter_context(cache.environment(release, wanted, options.python_version))
            variables = _activated(python, release)
        if named:
            Preparation(named, python, options.without).fetch_for_a_run()
        variables.update(variables_for(named, options.without, variables))
        program = ["-m", options.module] if options.module else ["--", options.script]
        sys.stderr.flush()
        os.execve(python, [python, *program, *options.arguments], variables)


def _release_and_requirements(options: argparse.Namespace) -> tuple[Release, list[Line]]:
    given = requirements.read(options.requirement)
    if options.tf:
        return names.one(options.tf), given
    try:
        declared = project.release_of(Path(options.script or "."))
    except InputError as error:
        raise InputError(f"{error} Or have the installed one behave so, with --as 2.8.") from error
    print(declared.sentence, file=sys.stderr)
    return declared.release, given if options.requirement else declared.dependencies()


def _check(options: argparse.Namespace) -> None:
    if options.behave_as and not options.tf and (options.requirement or options.python_version):
        option = "-r" if options.requirement else "--python-version"
        raise InputError(
            f"{option} applies to the environment of --tf; the current one stays as it is."
        )
    if options.script and not os.path.isfile(options.script):
        raise InputError(f"There is no script at {options.script}.")
    if options.script and options.script.endswith(".ipynb"):
        raise InputError("run takes scripts. Convert it first: jupyter nbconvert --to script")
    if options.json:
        raise InputError("run reports nothing. Put the script's own --json after --.")


def _activated(python: str, release: Release) -> dict[str, str]:
    """The variables of an activated environment, in which tfcompat can be imported."""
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
