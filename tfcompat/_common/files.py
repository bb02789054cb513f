"""Replace a local file so that it is always either the old one or the new."""

from __future__ import annotations

import contextlib
import os
import shutil
import uuid
from pathlib import Path
from typing import IO, Iterator


def cache_folder() -> Path:
    """``TFCOMPAT_CACHE``, else ``tfcompat`` in the user's cache folder."""
    general = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache")
    return Path(os.environ.get("TFCOMPAT_CACHE") or general / "tfcompat").expanduser().absolute()


def draft_of(target: str) -> str:
    """A free name beside the file, for its next contents."""
    return f"{target}.{uuid.uuid4().hex[:8]}.partial"


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A file to write to. Once it is whole, it takes the place and the mode of ``path``."""
    target = os.path.realpath(path)
    draft = draft_of(target)
    os.makedirs(os.path.dirname(target), exist_ok=True)
    try:
        with open(draft, "wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())  # Or a power cut could keep the new name, but not the bytes.
        if os.path.exists(target):
            shutil.copymode(target, draft)
        os.replace(draft, target)
    finally:
        with contextlib.suppress(OSError):
            os.remove(draft)


def can_be_created(path: str | os.PathLike[str]) -> bool:
    """Whether the nearest folder that exists above ``path`` can be written to."""
    folder = os.path.dirname(os.path.realpath(path))
    while not os.path.exists(folder) and folder != os.path.dirname(folder):
        folder = os.path.dirname(folder)
    return os.path.isdir(folder) and os.access(folder, os.W_OK)
