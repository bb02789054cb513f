"""Find a Python interpreter on this machine, or fetch it from conda-forge."""

from __future__ import annotations

import asyncio
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Iterator

from tfcompat._errors import UnsupportedError
from tfcompat._tools.environments.locks import locked

_PROBE = "import ctypes, sqlite3, ssl, sys; print('%d.%d' % sys.version_info[:2], sys.executable)"


def find_or_fetch(version: str, home: Path) -> Path:
    """A working interpreter for a version such as ``3.7``. Fetched ones are kept in ``home``."""
    for candidate in _candidates(version):
        executable = _real_executable(candidate, version)
        if executable:
            return executable
    prefix = home / version
    with locked(home / f"{version}.lock"):
        if not (prefix / "fetched").exists():
            fetch(version, prefix)
            (prefix / "fetched").touch()
    return prefix / "bin" / f"python{version}"


def _candidates(version: str) -> Iterator[Path]:
    name = f"python{version}"
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    yield from sorted(pyenv.glob(f"versions/{version}.*/bin/{name}"), reverse=True)
    yield from Path.home().glob(f".local/share/uv/python/cpython-{version}.*/bin/{name}")
    for folder in os.get_exec_path():
        yield Path(folder) / name


def _real_executable(candidate: Path, version: str) -> Path | None:
    """Run the candidate, since a pyenv shim exists even for a version that it will not start."""
    try:
        answer = subprocess.run([candidate, "-c", _PROBE], capture_output=True, text=True).stdout
    except OSError:
        return None
    found, _, executable = answer.strip().partition(" ")
    return Path(executable).resolve() if found == version else None


def fetch(version: str, prefix: Path) -> None:
    async def install() -> None:
        import rattler

        records = await rattler.solve(
            ["conda-forge"],
            [f"python {version}.*"],
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, show_progress=False)

    print(f"Python {version} is not on this machine; fetching it from conda-forge", file=sys.stderr)
    shutil.rmtree(prefix, ignore_errors=True)  # What an interrupted fetch left.
    try:
        asyncio.run(install())
    except Exception as error:
        raise UnsupportedError(
            f"Python {version} could not be fetched ({error}). Put a python{version} on the PATH, "
            "or install tfcompat's extra [compare] under Python 3.10 or newer, and go online."
        ) from error
