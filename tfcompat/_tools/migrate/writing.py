"""Write files in place, so that each keeps its owner, its mode and its hard links."""

from __future__ import annotations

import contextlib
import os
import stat
import tempfile
from pathlib import Path
from typing import Iterator, NamedTuple, Sequence

from tfcompat._errors import InputError


class Change(NamedTuple):
    """A file, the bytes that were read from it, and those that it is to have."""

    path: Path
    old: bytes
    new: bytes


def is_writable(path: Path) -> bool:
    """A file that is marked as read-only is not, even for root."""
    may_write = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH
    return bool(path.stat().st_mode & may_write) and os.access(path, os.W_OK)


def write_all(changes: Sequence[Change]) -> None:
    """Make all of the changes or none."""
    for change in changes:
        if change.path.read_bytes() != change.old:
            raise InputError(f"{change.path} has changed since it was read. Nothing was written.")
    with contextlib.ExitStack() as stack:
        for change in changes:
            try:
                stack.enter_context(_undone_on_failure(change))
                _overwrite(change.path, change.new)
            except OSError as error:
                reason = f"Cannot write {change.path}: {error.strerror}."
                raise InputError(f"{reason} No file has changed.") from error


@contextlib.contextmanager
def _undone_on_failure(change: Change) -> Iterator[None]:
    """A copy outlasts a power cut in the middle of writing."""
    descriptor, name = tempfile.mkstemp(".orig", f"{change.path.name}.", change.path.parent)
    os.close(descriptor)
    try:
        _overwrite(Path(name), change.old)
        yield
    except BaseException:
        if change.path.read_bytes() != change.old:
            _overwrite(change.path, change.old)
        os.remove(name)
        raise
    os.remove(name)


def _overwrite(path: Path, data: bytes) -> None:
    with path.open("r+b") as file:
        file.write(data)
        file.truncate()
        os.fsync(file.fileno())
