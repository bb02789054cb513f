"""The file: a zip of ``.npy`` arrays, one of which holds the manifest as JSON."""

from __future__ import annotations

import contextlib
import json
import zipfile
import zlib
from typing import IO, Any, Iterator, NamedTuple

import numpy as np

from tfcompat._checkpoints import storage
from tfcompat._errors import CheckpointError

FORMAT = "tfcompat checkpoint"
#: The newest. A file has the one before it unless an optimizer has ``extras``.
VERSION, USUAL_VERSION = 3, 2
_MANIFEST = "manifest"
_CHECK_BYTES = 1 << 20
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, TypeError, ValueError)


class Contents(NamedTuple):
    """What is to be written. The manifest says what the arrays are."""

    manifest: dict[str, Any]
    arrays: dict[str, np.ndarray]

    def add(self, folder: str, value: object) -> str:
        """Store an array under a free name, and return that."""
        name = f"{folder}/{len(self.arrays)}"
        self.arrays[name] = np.asarray(value)
        return name


def write(path: str, contents: Contents) -> None:
    """Replace the file, so that it is always either the old one or the new."""
    manifest = json.dumps({"format": FORMAT, **contents.manifest})
    with storage.replacing(path) as file:
        np.savez(file, **{_MANIFEST: np.array(manifest), **contents.arrays})  # type: ignore[arg-type]


class Archive:
    """An open file, all of which has been checked. Its arrays are read when they are asked for."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._file = storage.open_to_read(path)
        try:
            with self.expecting_damage():
                self._check()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Let go of the file."""
        self._file.close()

    def _check(self) -> None:
        foreign = CheckpointError(
            f"{self.path} is no file of save_checkpoint's. For Keras's own files, use "
            "model.load_weights."
        )
        if not b"PK".startswith(self._file.read(2)):
            raise foreign
        self._zip = zipfile.ZipFile(self._file)
        if f"{_MANIFEST}.npy" not in self._zip.namelist():
            raise foreign
        self._shapes = {_MANIFEST: self._checked_shape(_MANIFEST)}
        self.manifest: dict[str, Any] = json.loads(str(self[_MANIFEST]))
        if not isinstance(self.manifest, dict) or self.manifest.get("format") != FORMAT:
            raise foreign
        version = self.manifest["version"]
        if version > VERSION:
            raise CheckpointError(
                f"{self.path} has the newer format version {version}, but this tfcompat "
                f"reads up to {VERSION}. Upgrade tfcompat."
            )
        self._shapes = {n[:-4]: self._checked_shape(n[:-4]) for n in self._zip.namelist()}

    def _checked_shape(self, name: str) -> tuple[int, ...]:
        # Reading a member to its end has its checksum tested before we believe its header.
        with self._zip.open(f"{name}.npy") as member:
            while member.read(_CHECK_BYTES):
                pass
        with self._zip.open(f"{name}.npy") as member:
            shape, _, dtype = _header(member)
            size = member.tell() + dtype.itemsize * int(np.prod(shape, dtype="int64"))
        if dtype.hasobject or size != self._zip.getinfo(f"{name}.npy").file_size:
            raise ValueError(f"{name} is no plain array")
        return tuple(shape)

    def shape(self, name: str) -> tuple[int, ...]:
        """An array's shape, without reading it."""
        return self._shapes[name]

    def checksum(self, name: str) -> int:
        """The same for equal arrays."""
        return self._zip.getinfo(f"{name}.npy").CRC

    def __getitem__(self, name: str) -> np.ndarray:
        with self.expecting_damage(), self._zip.open(f"{name}.npy") as member:
            return np.lib.format.read_array(member, allow_pickle=False)

    def pieces(self, name: str, size: int) -> Iterator[np.ndarray]:
        """An array's numbers in row-major order, ``size`` at a time."""
        with self.expecting_damage(), self._zip.open(f"{name}.npy") as member:
            _, by_columns, dtype = _header(member)
            if by_columns:
                yield self[name].ravel()
                return
            for data in iter(lambda: member.read(size * dtype.itemsize), b""):
                yield np.frombuffer(data, dtype)

    @contextlib.contextmanager
    def expecting_damage(self, kinds: tuple[Any, ...] = (*_DAMAGE, OSError)) -> Iterator[None]:
        """Report these errors, inside a ``with``, as damage to the file."""
        try:
            yield
        except CheckpointError:
            raise
        except kinds as error:
            raise CheckpointError(
                f"The checkpoint {self.path} is truncated or damaged ({type(error).__name__}: "
                f"{error}). Copy it again, or use an earlier one."
            ) from error

    def misfit(
        self, problem: str, remedy: str = "Build it as it was when it was saved."
    ) -> CheckpointError:
        """The error for a file that is whole, but belongs to something else."""
        return CheckpointError(f"The checkpoint {self.path} does not fit: {problem}. {remedy}")


def _header(member: IO[bytes]) -> Any:
    npy = np.lib.format
    is_first = npy.read_magic(member) == (1, 0)
    return (npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0)(member)
