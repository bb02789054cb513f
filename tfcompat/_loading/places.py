"""Make a saved model a path on this machine, and keep a folder's links within it."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path
from typing import Any, Iterable

from tfcompat._errors import ModelFileError, ModelFileNotFoundError
from tfcompat._platform.tf import tf


class Local:
    """The path itself, or a copy of what one of TensorFlow's file systems holds there.

    The copy lasts as long as this object.
    """

    def __init__(self, path: str) -> None:
        self.path = Path(path[len("file://") :] if path.startswith("file://") else path)
        if "://" in path and not path.startswith("file://"):
            self._folder = tempfile.TemporaryDirectory(prefix="tfcompat-")
            self.path = Path(self._folder.name, self.path.name or "model")
            try:
                _copy(path.rstrip("/"), self.path, tf.io.gfile)
            except tf.errors.OpError as error:
                raise ModelFileError(f"It cannot be fetched: {error.message}") from None
        if not self.path.exists():
            raise ModelFileNotFoundError("There is no such file or folder.")


def _copy(source: str, target: Path, files: Any) -> None:
    if files.isdir(source):
        target.mkdir()
        for entry in {each.rstrip("/") for each in files.listdir(source)}:
            # Some file systems list whole paths, and all that lies deeper.
            name = (entry[len(source) + 1 :] if entry.startswith(source) else entry).split("/")[0]
            if name not in ("", ".", "..") and not (target / name).exists():
                _copy(f"{source}/{name}", target / name, files)
    elif files.exists(source):
        files.copy(source, str(target))


def require_within(folder: Path, names: Iterable[str]) -> None:
    """Refuse a link at or below these names that leads out of the folder."""
    home = folder.resolve()
    for name in names:
        below = (Path(top, n) for top, dirs, files in os.walk(folder / name) for n in dirs + files)
        for each in (folder / name, *below):
            if each.is_symlink() and home not in each.resolve().parents:
                raise ModelFileError(
                    f"Its entry {each.relative_to(folder).as_posix()!r} is a link to a file "
                    "outside its folder. If you trust its author, pass trust=True."
                )
