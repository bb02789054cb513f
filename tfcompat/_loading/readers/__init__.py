"""One reader for each format. A file's content tells which, never its name."""

from __future__ import annotations

import contextlib
from pathlib import Path

from tfcompat._errors import ModelFileError
from tfcompat._loading.description import Description
from tfcompat._loading.readers import archive, h5, hdf5, pairs, saved_model

#: How files begin that people take for a model.
_MISTAKES = {
    b"version https://git-lfs": "It is only a pointer of Git LFS. Run `git lfs pull`.",
    b"\x80": "It is a pickle, which is never opened. Save the model with model.save().",
    b"\x1f\x8b": "It is compressed with gzip. Unpack it first.",
    b"<": "It is a web page. Download the raw file instead.",
}


def read(path: Path, stack: contextlib.ExitStack) -> Description:
    """Describe a saved model. Its arrays can be read until ``stack`` is closed."""
    if path.is_dir():
        has_graph = (path / saved_model.GRAPH).is_file()
        if (path / archive.WEIGHTS).is_file() and (path / archive.CONFIG).is_file():
            described = archive.read_folder(path, stack)
            described.graph = str(path) if has_graph else None
            return described
        if has_graph:
            return saved_model.read(path)
        raise ModelFileError(f"The folder has neither {saved_model.GRAPH} nor {archive.CONFIG}.")
    if not path.is_file():
        raise ModelFileError("There is no such file or folder on this machine.")
    with path.open("rb") as file:
        start = file.read(1024)
    if start.startswith(b"PK"):
        return archive.read(path, stack)
    if hdf5.is_hdf5(path):
        root = hdf5.open_checked(path, stack)
        return h5.read(root) if h5.has_model(root) else pairs.read_from_weights(path, stack)
    if pairs.is_json(start):
        return pairs.read_from_architecture(path, stack)
    if path.name in (saved_model.GRAPH, saved_model.METADATA):
        if (path.parent / saved_model.GRAPH).is_file():
            return read(path.parent, stack)
    known = (words for sign, words in _MISTAKES.items() if start.lstrip().startswith(sign))
    other = "It is no model in HDF5, .keras, SavedModel or JSON format."
    raise ModelFileError(next(known, other if start else "It is empty."))
