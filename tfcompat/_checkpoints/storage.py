"""Where a checkpoint lies: on this machine, or on a file system of ``tf.io.gfile``."""

from __future__ import annotations

import contextlib
import logging
import os
import shutil
import tempfile
from typing import IO, Iterator

from tfcompat._common import files
from tfcompat._errors import CheckpointError, InputError
from tfcompat._platform.tf import tf

logger = logging.getLogger("tfcompat")

_COPY_BYTES = 8 << 20


def checked(path: object) -> str:
    """The path as a string."""
    if not isinstance(path, (str, bytes, os.PathLike)) or not os.fspath(path):
        raise InputError(f"A checkpoint's path must be the name of a file, not {path!r}.")
    name = os.fsdecode(path)
    if name.endswith("/") or (_is_local(name) and os.path.isdir(name)):
        raise InputError(f"{name} is a folder, but a checkpoint is one file. Add its name.")
    return name


def _is_local(path: str) -> bool:
    return "://" not in path


def _set_aside(path: str) -> str:
    """Where a remote file waits while a new one takes its name."""
    return f"{path}.previous"


def _is_file(path: str) -> bool:
    # On ``ram://``, the start of another file's name exists too, as a folder.
    return bool(tf.io.gfile.exists(path) and not tf.io.gfile.isdir(path))


def _find(path: str) -> str | None:
    names = [path] if _is_local(path) else [path, _set_aside(path), path]  # A writer may be at it.
    return next(filter(_is_file, names), None)


def exists(path: str) -> bool:
    """Whether there is a file to read."""
    with _explained(path, "read"):
        return _find(path) is not None


def require_writable(path: str) -> None:
    """Find out now, and not after an epoch, that a local file cannot be written."""
    if _is_local(path) and not files.can_be_created(path):
        raise _unreachable(path, "written", "it lies in no folder that can be written to")


def open_to_read(path: str) -> IO[bytes]:
    """The file as it is now, even if another process replaces it. The caller closes it."""
    with _explained(path, "read"), contextlib.ExitStack() as on_failure:
        found = _find(path)
        if found is None:
            raise CheckpointError(f"There is no checkpoint at {path}. Check the path.")
        if _is_local(path):
            return open(path, "rb")
        if found != path:
            logger.warning("A save to %s did not finish, so %s is read instead.", path, found)
        copy = on_failure.enter_context(tempfile.TemporaryFile())
        with tf.io.gfile.GFile(found, "rb") as remote:
            shutil.copyfileobj(remote, copy, _COPY_BYTES)
        copy.seek(0)
        on_failure.pop_all()
        return copy


@contextlib.contextmanager
def replacing(path: str) -> Iterator[IO[bytes]]:
    """A file to write to. The old one can be read until this one is whole and in its place."""
    with _explained(path, "written"):
        if _is_local(path):
            with files.replacing(path) as file:
                yield file
        else:
            with tempfile.TemporaryFile() as copy:  # A GFile cannot seek while it writes.
                yield copy
                copy.seek(0)
                _upload(copy, path)


def _upload(file: IO[bytes], path: str) -> None:
    folder, draft = path.rpartition("/")[0], files.draft_of(path)
    if not folder.endswith(":/"):
        tf.io.gfile.makedirs(folder)
    try:
        with tf.io.gfile.GFile(draft, "wb") as remote:
            shutil.copyfileobj(file, remote, _COPY_BYTES)
        _swap(draft, path)
    except BaseException:
        with contextlib.suppress(tf.errors.OpError):
            tf.io.gfile.remove(draft)
        raise


def _swap(draft: str, path: str) -> None:
    # HDFS deletes the target of a rename first, so the old file is moved out of the way.
    gfile = tf.io.gfile
    try:
        if _is_file(path):
            gfile.rename(path, _set_aside(path), overwrite=True)
    except tf.errors.OpError:
        if _is_file(path):  # If not, another worker has moved it.
            raise
    gfile.rename(draft, path, overwrite=True)
    with contextlib.suppress(tf.errors.OpError):
        if _is_file(path):
            gfile.remove(_set_aside(path))


@contextlib.contextmanager
def _explained(path: str, action: str) -> Iterator[None]:
    try:
        yield
    except (OSError, tf.errors.OpError) as error:
        raise _unreachable(path, action, error) from error


def _unreachable(path: str, action: str, cause: object) -> CheckpointError:
    return CheckpointError(
        f"The checkpoint {path} cannot be {action} ({cause}). Check the path, its permissions and "
        "the free space."
    )
