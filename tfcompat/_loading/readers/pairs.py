"""An architecture in JSON, with a file of weights beside it. The user may name either."""

from __future__ import annotations

import contextlib
import re
from pathlib import Path

from tfcompat._errors import ModelFileError
from tfcompat._loading import limits, places
from tfcompat._loading.description import Description
from tfcompat._loading.readers import archive, configs, h5, hdf5


def is_json(start: bytes) -> bool:
    """Whether a file begins like Keras's JSON, or like a string that holds it."""
    return re.match(rb'[\s\0\xef\xbb\xbf\xfe\xff]*["{]', start) is not None


def read_from_architecture(path: Path, stack: contextlib.ExitStack, trust: bool) -> Description:
    """The weights are in an HDF5 file of the same folder."""
    others = [each for each in path.parent.iterdir() if each.is_file() and hdf5.is_hdf5(each)]
    return _read(path, _partner(path, others, "an architecture", "weights", trust), stack)


def read_from_weights(path: Path, stack: contextlib.ExitStack, trust: bool) -> Description:
    """The architecture is in a JSON file of the same folder."""
    others = [each for each in path.parent.glob("*.json") if each.is_file() and _has_model(each)]
    return _read(_partner(path, others, "weights", "architecture", trust), path, stack)


def _has_model(path: Path) -> bool:
    with path.open("rb") as file:
        return b"class_name" in file.read(4096).replace(b"\0", b"")


def _stem(path: Path) -> str:
    words = "weights?|architecture|arch|config|structure|json"
    return re.sub(rf"[._-]({words})$", "", path.stem.lower())


def _partner(path: Path, others: list[Path], has: str, lacks: str, trust: bool) -> Path:
    found = [each for each in others if _stem(each) == _stem(path)] or others
    if len(found) != 1:
        names = ", ".join(sorted(each.name for each in found))
        raise ModelFileError(
            f"It holds only {has}, and {f'any of {names} could have' if found else 'no file has'} "
            f"its {lacks}. Put both in one folder under one name, as model.json and model.h5. "
            "If the architecture is code, build the model and call its load_weights."
        )
    places.require_within(path.parent, () if trust else [found[0].name])
    return found[0]


def _read(architecture: Path, weights: Path, stack: contextlib.ExitStack) -> Description:
    limits.require(architecture.stat().st_size, limits.TEXT, "bytes of JSON")
    config = configs.parsed(architecture.read_bytes())
    if isinstance(config, str):  # From json.dump(model.to_json(), file).
        config = configs.parsed(config)
    root, file = configs.model(config), hdf5.open_checked(weights, stack)
    training = configs.training(config.get("compile_config"))
    if h5.has_model(file) or file.names("layer_names"):
        h5.attach_weights(root, file)
    else:
        archive.attach_weights(root, archive.tree_of(file), training)
    # Only Keras 3 leaves its version out.
    unnamed = "3" if "module" in config else h5.version(file)
    described = Description(root, str(config.get("keras_version") or unnamed), training)
    described.files = [str(architecture), str(weights)]
    if _stem(architecture) != _stem(weights):
        described.notes.append(f"{architecture.name} was paired with {weights.name}, beside it.")
    return described
