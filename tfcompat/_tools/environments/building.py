"""Have uv make one environment."""

from __future__ import annotations

import functools
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Sequence

from tfcompat._common.files import cache_folder
from tfcompat._errors import InputError, UnsupportedError
from tfcompat._platform import packages
from tfcompat._releases import DISTRIBUTIONS, RELEASES, Release
from tfcompat._tools import text_files
from tfcompat._tools.environments import requirements, uv
from tfcompat._tools.environments.pythons import find_or_fetch
from tfcompat._tools.environments.requirements import Line
from tfcompat._tools.environments.wheels import Wheels


class _Failed(Exception):
    """uv has failed. The message is what it printed."""


def build(folder: Path, release: Release, lines: Sequence[Line], lock: int) -> None:
    """Install the pins and the user's lines. uv holds ``lock`` too, since it may outlive us."""
    wheels, tensorflow = Wheels(release, lines), release.requirements[0]
    if release not in RELEASES and not wheels.exist([tensorflow], release.python):
        pythons = ", ".join(wheels.pythons_of(tensorflow))
        if pythons:  # Otherwise the index is out of reach, which uv will say.
            raise InputError(
                f"TensorFlow {release.version} has no wheel for Python {release.python}. Give "
                f"--python-version one of {pythons}."
            )
    lacking = wheels.lacking()
    # What has no wheel for any Python is mostly plain Python, which builds at once.
    compiled = {text: pythons for text, pythons in lacking.items() if pythons}
    if compiled:
        print(f"{wheels.advice(compiled)} Trying to build from source.", file=sys.stderr)
    try:
        _install(folder, release, lines, lock)
    except _Failed as failure:
        shutil.rmtree(folder, ignore_errors=True)
        unbuilt = re.findall(r"Failed to (?:download and )?build `([\w.-]+)", str(failure))
        blamed = {
            text: pythons
            for text, pythons in lacking.items()
            if pythons or requirements.parsed(text, release)[0] in unbuilt
        }
        general = (
            "Loosen them, choose another Python with --python-version, or use an environment of "
            "your own."
        )
        raise InputError(
            f"uv could not build the environment for TensorFlow {release.name}; its reason is "
            f"above. Requirements must fit Python {release.python} and the pins that `tfcompat pin "
            f"{release.name}` prints, which are for Linux x86-64. "
            + (wheels.advice(blamed) if blamed else general)
        ) from None


def add_tensorboard(folder: Path, release: Release, lock: int) -> None:
    """Add it to an environment that lacks it. Without a connection, that serves as it is."""
    installed = packages.distributions([str(each) for each in folder.glob("lib/*/site-packages")])
    if "tensorboard" not in installed:
        missing = [name for name in release.for_tensorboard() if name not in installed]
        pins = [f"{name}=={release.pinned()[name]}" for name in missing]
        try:
            _call(lock, "pip", "install", "--python", folder / "bin" / "python", "--no-deps", *pins)
        except (_Failed, UnsupportedError):
            print(f"{release.name}: going on without TensorBoard", file=sys.stderr)


def _call(lock: int, *arguments: str | Path) -> None:
    printed = []
    merged = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with uv.start(*arguments, pass_fds=[lock], **merged) as running:
        for line in running.stdout or ():
            printed.append(line)
            sys.stderr.write(line)
    if running.returncode:
        raise _Failed("".join(printed))


def _install(folder: Path, release: Release, lines: Sequence[Line], lock: int) -> None:
    call = functools.partial(_call, lock)

    def file(name: str, content: Sequence[str]) -> str:
        text_files.write(folder / name, "\n".join([*content, ""]))
        return (folder / name).as_uri()  # uv would split a path at its spaces.

    base = find_or_fetch(release.python, cache_folder() / "pythons")
    call("venv", "--quiet", "--no-project", "--python", base, folder)
    python = ("--python", folder / "bin" / "python")
    named = {requirements.parsed(line.text, release)[0] for line in lines}
    free = named.intersection(release.for_tensorboard())  # The user's Pillow goes before ours.
    pins = [n if n in free else f"{n}=={version}" for n, version in release.pinned().items()]
    if not lines and release in RELEASES:
        call("pip", "install", *python, "-r", file("pins.txt", pins))
        return
    # A package that needs TensorFlow under another name must fit this one, and not bring a second.
    others = [name for name in DISTRIBUTIONS if name not in release.pinned()]
    bounds = [f"{name}=={release.version}" for name in others]
    bounds += [line.text for line in lines if line.constraint]
    if release not in RELEASES:  # Another Python gets the newest versions up to the tested ones.
        bounds += [pin.replace("==", "<=") for pin in pins]
        pins = [*release.requirements, "tensorboard"]
    wanted = [*pins, *(line.text for line in lines if not line.constraint)]
    resolved = folder / "resolved.txt"
    call(
        *("pip", "compile", "--quiet", *python, file("wanted.txt", wanted)),
        *("-c", file("bounds.txt", bounds), "-o", resolved),
        *("--emit-index-url", "--emit-find-links", "--emit-build-options"),
        *(f"--no-emit-package={name}" for name in others),
    )
    call("pip", "install", *python, "--no-deps", "-r", resolved.as_uri())
