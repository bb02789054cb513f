"""The file: a zip of ``.npy`` arrays, one of which holds the manifest as JSON."""

from __future__ import annotations

import contextlib
import io
import json
import os
import zipfile
import zlib
from typing import IO, Any, NamedTuple

import numpy as np

from tfcompat._backend.tf import tf
from tfcompat._common import files
from tfcompat._errors import CheckpointError, InputError

FORMAT = "tfcompat checkpoint"
VERSION = 1
_MANIFEST = "manifest"


class Contents(NamedTuple):
    """The manifest says what the arrays are."""

    manifest: dict[str, Any]
    arrays: dict[str, np.ndarray]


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


def exists(path: str) -> bool:
    """Whether there is a file to read."""
    try:
        return bool(tf.io.gfile.exists(path))
    except tf.errors.OpError as error:
        raise _unreachable(path, "read", error) from error


def write(path: str, contents: Contents) -> None:
    """Write beside the file, then rename, so that it is always either the old one or the new."""
    try:
        if _is_local(path):
            with files.replacing(path) as file:
                _pack(file, contents)
        else:
            _write_remote(path, contents)
    except (OSError, tf.errors.OpError) as error:
        raise _unreachable(path, "written", error) from error


def require_writable(path: str) -> None:
    """Find out now, and not after an epoch, that a local file cannot be written."""
    if _is_local(path) and not files.can_be_created(path):
        raise _unreachable(path, "written", "it lies in no folder that can be written to")


def _write_remote(path: str, contents: Contents) -> None:
    buffer = io.BytesIO()  # A GFile cannot seek while it writes.
    _pack(buffer, contents)
    folder, draft = path.rpartition("/")[0], files.draft_of(path)
    if not folder.endswith(":/"):
        tf.io.gfile.makedirs(folder)
    try:
        with tf.io.gfile.GFile(draft, "wb") as file:
            file.write(buffer.getvalue())
        tf.io.gfile.rename(draft, path, overwrite=True)
    except BaseException:
        with contextlib.suppress(tf.errors.OpError):
            tf.io.gfile.remove(draft)
        raise


def _pack(file: IO[bytes], contents: Contents) -> None:
    manifest = json.dumps({"format": FORMAT, "version": VERSION, **contents.manifest})
    np.savez(file, **{_MANIFEST: np.array(manifest), **contents.arrays})  # type: ignore[arg-type]


def read(path: str) -> Contents:
    """Read and check all of the file."""
    if not exists(path):
        raise CheckpointError(f"There is no checkpoint at {path}. Check the path.")
    try:
        if _is_local(path):
            with open(path, "rb") as file:
                return _unpack(file, path)
        with tf.io.gfile.GFile(path, "rb") as remote:
            return _unpack(io.BytesIO(remote.read()), path)
    except (OSError, tf.errors.OpError) as error:
        raise _unreachable(path, "read", error) from error


def _unpack(file: IO[bytes], path: str) -> Contents:
    foreign = CheckpointError(
        f"{path} is no file of save_checkpoint's. For Keras's own files, use model.load_weights."
    )
    if not b"PK".startswith(file.read(2)):
        raise foreign
    try:
        with zipfile.ZipFile(file) as archive:
            if f"{_MANIFEST}.npy" not in archive.namelist():
                raise foreign
            manifest = json.loads(str(_array(archive, f"{_MANIFEST}.npy")))
            if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
                raise foreign
            if manifest["version"] > VERSION:
                raise CheckpointError(
                    f"{path} has the newer format version {manifest['version']}, but this "
                    f"tfcompat reads up to {VERSION}. Upgrade tfcompat."
                )
            return Contents(manifest, {n[:-4]: _array(archive, n) for n in archive.namelist()})
    except CheckpointError:
        raise
    except (*_DAMAGE, OSError) as error:
        raise damaged(path, error) from error


_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, TypeError, ValueError)


def _array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    """Reading the member whole has its checksum tested before NumPy believes its header."""
    return np.load(io.BytesIO(archive.read(name)), allow_pickle=False)


def damaged(path: str, error: Exception) -> CheckpointError:
    """The error for a file that is not as it was written."""
    return CheckpointError(
        f"The checkpoint {path} is truncated or damaged ({type(error).__name__}: {error}). Copy "
        "it again, or use an earlier one."
    )


def _unreachable(path: str, action: str, cause: object) -> CheckpointError:
    return CheckpointError(
        f"The checkpoint {path} cannot be {action} ({cause}). Check the path, its permissions and "
        "the free space."
    )
