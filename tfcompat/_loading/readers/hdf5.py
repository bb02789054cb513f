"""Open an HDF5 file only if all of its data lies within it, and stays within the limits."""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import Any, Iterator

import h5py
import numpy as np

from tfcompat._errors import ModelFileError
from tfcompat._loading import limits
from tfcompat._loading.description import Array, size_of

#: For any other, HDF5 would look for a plugin.
_FILTERS = (h5py.h5z.FILTER_DEFLATE, h5py.h5z.FILTER_SHUFFLE, h5py.h5z.FILTER_FLETCHER32)


class Contents:
    """A file's groups and arrays, by their paths."""

    def __init__(self, file: object) -> None:
        self.groups: dict[str, Any] = {"": file}
        self.arrays: dict[str, Array] = {}

    def text(self, name: str, group: str = "") -> str:
        """An attribute, or nothing."""
        return _text(self.groups[group].attrs.get(name, ""))

    def names(self, name: str, group: str = "") -> list[str]:
        """An attribute that is a list. Keras splits a long one into numbered pieces."""
        attributes = self.groups[group].attrs
        pieces = [name] if name in attributes else []
        while name not in attributes and f"{name}{len(pieces)}" in attributes:
            pieces.append(f"{name}{len(pieces)}")
        return [_text(each) for piece in pieces for each in attributes[piece]]


def is_hdf5(path: Path) -> bool:
    """Whether the file has HDF5's signature."""
    return bool(h5py.is_hdf5(str(path)))


def open_checked(path: Path, stack: contextlib.ExitStack) -> Contents:
    """Open a file until ``stack`` is closed, and check it."""
    return checked(stack.enter_context(h5py.File(str(path), "r")))


def checked(group: Any) -> Contents:
    """Look at each link and dataset of an open file, but read no data."""
    contents, unpacked, stored = Contents(group), 0, group.file.id.get_filesize()
    for count, (name, member) in enumerate(_members(contents.groups[""], "", 0)):
        limits.require(count, limits.ENTRIES, "or more groups and datasets")
        if isinstance(member, h5py.Group):
            contents.groups[name] = member
        elif isinstance(member, h5py.Dataset):
            contents.arrays[name] = _array(name, member)
            unpacked += contents.arrays[name].size * member.dtype.itemsize
            limits.require_proportion(unpacked, stored)
    return contents


def _members(group: Any, prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    limits.require(depth, limits.DEPTH, "or more levels of groups")
    for name in group:
        if group.id.links.get_info(name.encode()).type != h5py.h5l.TYPE_HARD:
            raise ModelFileError(f"Its entry {prefix + name!r} is a link, which is never followed.")
        member = group[name]
        yield prefix + name, member
        if isinstance(member, h5py.Group):
            yield from _members(member, f"{prefix}{name}/", depth + 1)


def _array(name: str, dataset: Any) -> Array:
    creation = dataset.id.get_create_plist()
    if creation.get_external_count() or creation.get_layout() == h5py.h5d.VIRTUAL:
        raise ModelFileError(f"Its entry {name!r} is stored in another file, which is never read.")
    if any(creation.get_filter(at)[0] not in _FILTERS for at in range(creation.get_nfilters())):
        raise ModelFileError(f"Its entry {name!r} needs a filter other than gzip.")
    if dataset.chunks:
        limits.require_proportion(size_of(dataset.chunks), dataset.size)

    def read() -> np.ndarray:
        if dataset.size and not dataset.id.get_storage_size():  # HDF5 would make up zeros.
            raise ModelFileError(f"Its entry {name!r} was never written. Save the model again.")
        return np.asarray(dataset[()])

    return Array(name, tuple(dataset.shape), read)


def _text(value: object) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)
