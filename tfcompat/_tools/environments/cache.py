"""The cache of environments.

An environment counts once its marker is written, which comes last; whatever an interrupt left is
built again. Its ``.build`` lock admits one builder, and all that use it share its ``.use`` lock.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import shutil
import sys
from pathlib import Path
from typing import Any, Iterator, Sequence

from tfcompat._common.files import cache_folder
from tfcompat._errors import UnsupportedError
from tfcompat._releases import Release
from tfcompat._tools import text_files
from tfcompat._tools.environments import building, requirements
from tfcompat._tools.environments.locks import locked

#: The version of the layout. It is a part of each environment's key.
VERSION = 1
_MARKER = "tfcompat.json"


@contextlib.contextmanager
def environment(
    release: Release, wanted: Sequence[requirements.Line], python_version: str | None = None
) -> Iterator[str]:
    """The interpreter of an environment with the release's pins and the user's requirements.

    It stays in use, and so cannot be removed, also for a program that replaces this process.
    """
    if os.name != "posix":
        raise UnsupportedError("Here --tf cannot build environments. Give your own with --python.")
    other_python = [python_version] if python_version not in (None, release.python) else []
    release = release._replace(python=python_version or release.python)
    lines = list(_fitted(wanted, release))
    # A path in the requirements means another package in another folder.
    local = os.getcwd() if any("/" in line.text or line.text[-1] == "." for line in lines) else ""
    optional = release.for_tensorboard()
    pins = {name: version for name, version in release.pinned().items() if name not in optional}
    key = json.dumps([VERSION, pins, lines, local, *other_python]).encode()
    folder = _shelf() / f"tf{release.name}-{hashlib.sha256(key).hexdigest()[:8]}"
    python = folder / "bin" / "python"
    with locked(_lock(folder, "use"), shared=True) as in_use:
        os.set_inheritable(in_use, True)
        with locked(_lock(folder, "build")) as lock:
            if not ((folder / _MARKER).exists() and python.exists()):
                print(f"{release.name}: building its environment, once", file=sys.stderr)
                shutil.rmtree(folder, ignore_errors=True)
                building.build(folder, release, lines, lock)
                marker = {"version": VERSION, "requirements": [line.text for line in lines]}
                text_files.write(folder / _MARKER, json.dumps(marker))
            elif optional:
                building.add_tensorboard(folder, release, lock)
        yield str(python)


def _fitted(wanted: Sequence[requirements.Line], release: Release) -> Iterator[requirements.Line]:
    for line in wanted:
        name = requirements.without_foreign_path(line.text)
        is_optional = requirements.parsed(line.text, release)[0] in release.for_tensorboard()
        if requirements.clashes(line.text, release) and not is_optional:
            print(f"{release.name}: its pins take the place of {line.text}", file=sys.stderr)
        elif requirements.is_provided(line.text, release):
            continue
        elif name:
            print(f"{release.name}: {line.text} is not here; taking {name}", file=sys.stderr)
            yield line._replace(text=name)
        else:
            yield line


def own_package() -> Path:
    """A folder that holds only tfcompat. Ours has other packages too, made for another Python."""
    package = Path(__file__).resolve().parents[2]
    folder = cache_folder() / "links" / hashlib.sha256(os.fsencode(package)).hexdigest()[:8]
    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.suppress(FileExistsError):
        (folder / package.name).symlink_to(package)
    return folder


def _shelf() -> Path:
    return cache_folder() / "environments"


def _lock(folder: Path, purpose: str) -> Path:
    return cache_folder() / "locks" / f"{folder.name}.{purpose}"


def entries() -> list[dict[str, Any]]:
    """What the cache holds."""
    found = []
    for folder in sorted(_shelf().glob("tf*-????????")):
        marker = None
        with contextlib.suppress(OSError, ValueError):
            marker = json.loads((folder / _MARKER).read_text())
        found.append(
            {
                "release": folder.name[2:].rpartition("-")[0],
                "path": str(folder),
                "complete": marker is not None,
                "requirements": marker["requirements"] if marker else [],
                "bytes": _size(folder),
            }
        )
    return found


def _size(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        with contextlib.suppress(OSError):  # It may be built or removed as we look.
            total += sum(os.lstat(os.path.join(parent, name)).st_size for name in names)
    return total


def remove(folder: Path) -> bool:
    """Delete an environment, unless it is in use."""
    try:
        with locked(_lock(folder, "use"), wait=False), locked(_lock(folder, "build"), wait=False):
            with contextlib.suppress(FileNotFoundError):
                (folder / _MARKER).unlink()
            shutil.rmtree(folder, ignore_errors=True)
    except BlockingIOError:
        return False
    return True


def remove_pythons() -> None:
    """Delete the interpreters that were fetched, once no environment stands on them."""
    for lock in [] if entries() else cache_folder().glob("pythons/*.lock"):
        with contextlib.suppress(BlockingIOError), locked(lock, wait=False):
            shutil.rmtree(lock.with_suffix(""), ignore_errors=True)
