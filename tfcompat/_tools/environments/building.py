"""Have uv make one environment."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Sequence

from tfcompat._errors import InputError, UnsupportedError
from tfcompat._releases import DISTRIBUTIONS, Release
from tfcompat._tools import text_files
from tfcompat._tools.environments.requirements import Line


def build(folder: Path, base: Path, release: Release, lines: Sequence[Line], lock: int) -> None:
    """Install the pins and the user's lines. uv holds ``lock`` too, since it may outlive us."""
    program = _uv()

    def uv(*arguments: str | Path) -> None:
        # Trust what this machine trusts, as pip does behind a proxy.
        variables = {"UV_SYSTEM_CERTS": "1", **os.environ}
        command = [program, *map(str, arguments)]
        if subprocess.call(command, stdout=sys.stderr, env=variables, pass_fds=[lock]):
            shutil.rmtree(folder, ignore_errors=True)
            raise InputError(
                f"uv could not build the environment for TensorFlow {release.name}; its reason is "
                f"above. Requirements must fit Python {release.python} and the pins that `tfcompat "
                f"pin {release.name}` prints, which are for Linux x86-64. Loosen them, or give an "
                "environment of your own with --python."
            )

    def file(name: str, content: Sequence[str]) -> str:
        text_files.write(folder / name, "\n".join([*content, ""]))
        return (folder / name).as_uri()  # uv would split a path at its spaces.

    uv("venv", "--quiet", "--no-project", "--python", base, folder)
    python = ("--python", folder / "bin" / "python")
    pins = [f"{name}=={version}" for name, version in release.pinned().items()]
    if not lines:
        uv("pip", "install", *python, "-r", file("pins.txt", pins))
        return
    # A package that needs TensorFlow under another name must fit this one, and not bring a second.
    others = [name for name in DISTRIBUTIONS if name not in release.pinned()]
    bounds = [f"{name}=={release.version}" for name in others]
    bounds += [line.text for line in lines if line.constraint]
    wanted = [*pins, *(line.text for line in lines if not line.constraint)]
    resolved = folder / "resolved.txt"
    uv(
        *("pip", "compile", "--quiet", *python, file("wanted.txt", wanted)),
        *("-c", file("bounds.txt", bounds), "-o", resolved),
        *("--emit-index-url", "--emit-find-links", "--emit-build-options"),
        *(f"--no-emit-package={name}" for name in others),
    )
    uv("pip", "install", *python, "--no-deps", "-r", resolved.as_uri())


def _uv() -> str:
    try:
        from uv import find_uv_bin

        return find_uv_bin()
    except (ImportError, FileNotFoundError):
        found = shutil.which("uv")
    if found is None:
        raise UnsupportedError(
            "--tf builds environments with uv, which is not installed. Install tfcompat's extra "
            "[compare], or uv itself (pip install uv); or give your own with --python."
        )
    return found
