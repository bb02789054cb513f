"""Find a Python interpreter on this machine, or fetch it from conda-forge."""

from __future__ import annotations

import asyncio
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

HOME = Path(__file__).resolve().parent.parent / ".tools" / "pythons"


def find_or_fetch(version: str) -> Path:
    """Return a working interpreter for a version such as ``3.7``."""
    for candidate in _candidates(version):
        executable = _real_executable(candidate, version)
        if executable:
            return executable
    return _fetch(version)


def _candidates(version: str) -> Iterator[Path]:
    name = f"python{version}"
    yield HOME / version / "bin" / name
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    yield from sorted(pyenv.glob(f"versions/{version}.*/bin/{name}"), reverse=True)
    for folder in os.get_exec_path():
        yield Path(folder) / name


def _real_executable(candidate: Path, version: str) -> Path | None:
    """Run the candidate, since a pyenv shim exists even for a version that it will not start."""
    probe = (
        "import ctypes, sqlite3, ssl, sys; print('%d.%d' % sys.version_info[:2], sys.executable)"
    )
    try:
        answer = subprocess.run([candidate, "-c", probe], capture_output=True, text=True).stdout
    except OSError:
        return None
    found, _, executable = answer.strip().partition(" ")
    return Path(executable).resolve() if found == version else None


def _fetch(version: str) -> Path:
    import rattler

    async def install(prefix: Path) -> None:
        records = await rattler.solve(
            ["conda-forge"],
            [f"python {version}.*"],
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, show_progress=False)

    print(f"Python {version} is not on this machine; fetching it from conda-forge", file=sys.stderr)
    prefix = HOME / version
    shutil.rmtree(prefix, ignore_errors=True)  # What an interrupted fetch left.
    asyncio.run(install(prefix))
    return prefix / "bin" / f"python{version}"
