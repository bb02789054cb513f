"""One reader for each format. A file's content tells which, never its name."""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import Any

from tfcompat._errors import ModelFileError
from tfcompat._loading import places
from tfcompat._loading.description import Description
from tfcompat._loading.readers import archive, h5, hdf5, pairs, saved_model

#: How files begin that people take for a model.
_MISTAKES = {
    b"version https://git-lfs": "It is only a pointer of Git LFS. Run `git lfs pull`.",
    b"\x80": "It is a pickle, which is never opened. Save the model with model.save().",
    b"\x1f\x8b": "It is compressed with gzip. Unpack it first.",
    b"<": "It is a web page. Download the raw file instead.",
}
#: What is read of a folder.
_ENTRIES = (
    *(saved_model.GRAPH, saved_model.METADATA, "variables", "assets"),
    *(archive.CONFIG, archive.METADATA, archive.WEIGHTS),
)


def read_open(group: Any) -> Description:
    """Describe an HDF5 file that the user has opened, and leave it open."""
    if not group:
        raise ModelFileError("It has been closed.")
    root = hdf5.checked(group)
    if not h5.has_model(root):
        raise ModelFileError("It holds no model. Build the model and call its load_weights.")
    return h5.read(root)


def read(path: Path, stack: contextlib.ExitStack, trust: bool) -> Description:
    """Describe a saved model. Its arrays can be read until ``stack`` is closed."""
    if path.is_dir():
        places.require_within(path, () if trust else _ENTRIES)
        has_graph = (path / saved_model.GRAPH).is_file()
        if (path / archive.WEIGHTS).is_file() and (path / archive.CONFIG).is_file():
            described = archive.read_folder(path, stack)
            described.graph = str(path) if has_graph else None
            return described
        if has_graph:
            return saved_model.read(path)
        raise ModelFileError(f"The folder has neither {saved_model.GRAPH} nor {archive.CONFIG}.")
    if not path.is_file():
        raise ModelFileError("It is neither a file nor a folder.")
    with path.open("rb") as file:
        start = file.read(1024)
    if start.startswith(b"PK"):
        return archive.read(path, stack)
    if hdf5.is_hdf5(path):
        root = hdf5.open_checked(path, stack)
        return h5.read(root) if h5.has_model(root) else pairs.read_from_weights(path, stack, trust)
    if pairs.is_json(start):
        return pairs.read_from_architecture(path, stack, trust)
    if path.name in (saved_model.GRAPH, saved_model.METADATA):
        if (path.parent / saved_model.GRAPH).is_file():
            return read(path.parent, stack, trust)
    known = (words for sign, words in _MISTAKES.items() if start.lstrip().startswith(sign))
    other = "It is no model in HDF5, .keras, SavedModel or JSON format."
    raise ModelFileError(next(known, other if start else "It is empty."))
