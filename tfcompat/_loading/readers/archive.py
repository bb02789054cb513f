"""The ``.keras`` format of Keras 2 and 3: a zip, or a folder, with JSON and a tree of weights."""

from __future__ import annotations

import contextlib
import re
import shutil
import tempfile
import zipfile
from pathlib import Path
from typing import Callable

from tfcompat._errors import ModelFileError
from tfcompat._loading import limits
from tfcompat._loading.description import (
    Config,
    Description,
    Network,
    StoredState,
    Training,
    snake_case,
)
from tfcompat._loading.private import is_keras_op
from tfcompat._loading.readers import configs, hdf5

CONFIG, METADATA, WEIGHTS = "config.json", "metadata.json", "model.weights.h5"
_VOCABULARY = re.compile(r"assets[/\\](.+)[/\\]vocabulary\.txt")
#: What a model keeps besides its weights.
_OF_TRAINING = ("optimizer", "metrics", "compile_metrics", "loss_tracker", "compiled_metrics")


def read(path: Path, stack: contextlib.ExitStack) -> Description:
    """Describe a ``.keras`` file, and unpack nothing under a name that it chooses."""
    archive = stack.enter_context(zipfile.ZipFile(path))
    entries = archive.infolist()
    limits.require(len(entries), limits.ENTRIES, "entries")
    limits.require_proportion(sum(entry.file_size for entry in entries), path.stat().st_size)
    for entry in entries:
        if re.search(r"^[/\\]|^\w:|(^|[/\\])\.\.($|[/\\])", entry.filename):
            raise ModelFileError(f"Its entry {entry.filename!r} points outside the archive.")
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ModelFileError(f"Its entry {entry.filename!r} is neither stored nor deflated.")
    if not {CONFIG, WEIGHTS} <= set(archive.namelist()):
        raise ModelFileError(f"It is a zip without {CONFIG} and {WEIGHTS}. Unpack it first.")
    weights = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tfcompat-"))) / WEIGHTS
    with archive.open(WEIGHTS) as packed, weights.open("wb") as unpacked:
        shutil.copyfileobj(packed, unpacked, 1 << 20)

    def text(name: str) -> bytes:
        size = archive.getinfo(name).file_size
        limits.require(size, limits.TEXT, f"bytes in {name}")
        with archive.open(name) as file:
            return file.read(size)

    return _described(archive.namelist(), text, hdf5.open_checked(weights, stack))


def read_folder(folder: Path, stack: contextlib.ExitStack) -> Description:
    """What ``model.save(..., zipped=False)`` wrote."""

    def text(name: str) -> bytes:
        limits.require((folder / name).stat().st_size, limits.TEXT, f"bytes in {name}")
        return (folder / name).read_bytes()

    names = [path.relative_to(folder).as_posix() for path in folder.glob("assets/**/*.txt")]
    return _described(names, text, hdf5.open_checked(folder / WEIGHTS, stack))


def _described(names: list[str], text: Callable[[str], bytes], file: hdf5.Contents) -> Description:
    config, tree = configs.parsed(text(CONFIG)), tree_of(file)
    for match in filter(None, map(_VOCABULARY.fullmatch, names)):
        lines = text(match.group()).decode().replace("\r\n", "\n").split("\n")
        _grown(tree, _steps(match.group(1))).tokens = lines
    root, training = configs.model(config), configs.training(config.get("compile_config"))
    attach_weights(root, tree, training)
    return Description(root, str(configs.parsed(text(METADATA))["keras_version"]), training)


def tree_of(file: hdf5.Contents) -> StoredState:
    """Each group is an attribute or an item, and has its variables in ``vars``."""
    tree = StoredState()
    for path in file.groups:
        _grown(tree, [step for step in _steps(path) if step != "vars"])
    for path, array in file.arrays.items():
        *steps, key = _steps(path)
        _grown(tree, [step for step in steps if step != "vars"]).own[key] = array
    return tree


def _steps(path: str) -> list[str]:
    # Windows wrote backslashes, and up to 2.14 the layers had another attribute.
    path = path.replace("_layer_checkpoint_dependencies", "layers")
    return [step.lstrip("_") for step in re.split(r"[/\\]", path) if step]


def _grown(tree: StoredState, steps: list[str]) -> StoredState:
    limits.require(len(steps), limits.DEPTH, "levels of groups")
    for step in steps:
        tree = tree.parts.setdefault(step, StoredState())
    return tree


def attach_weights(root: Config, tree: StoredState, training: Training | None) -> None:
    """Give each layer of each network its branch of the tree."""
    optimizer = tree.at("optimizer/inner_optimizer") or tree.at("optimizer")
    if training and optimizer:
        training.listed = [optimizer.own[str(at)] for at in range(len(optimizer.own))]
    _attach(root, tree, {})


def _attach(spec: Config, state: StoredState, earlier: dict[tuple[str, str], Config]) -> None:
    spec.state = state
    for name in _OF_TRAINING:
        state.parts.pop(name, None)
    inner = spec.settings.get("layer")
    if isinstance(inner, Network) and "layer" in state.parts:
        _attach(inner, state.parts["layer"], earlier)
    if not isinstance(spec, Network):
        return
    by_class: dict[str, list[Config]] = {}
    for layer in spec.layers:
        if not is_keras_op(layer.module):
            by_class.setdefault(snake_case(layer.kind), []).append(layer)
    for name, layers in by_class.items():
        for layer, branch in zip(
            layers, _branches(state.at("layers") or StoredState(), name, len(layers))
        ):
            twin = earlier.setdefault((layer.name, layer.kind), layer)
            if branch is not None:
                _attach(layer, branch, earlier)
            elif twin is not layer:  # A layer that networks share is stored once.
                layer.identity = twin.identity = twin.identity or twin


def _branches(layers: StoredState, name: str, count: int) -> list[StoredState | None]:
    # Layers are numbered within their class; up to 2.14 one with weights took two numbers.
    matches = filter(None, (re.fullmatch(rf"{name}(?:_(\d+))?", key) for key in layers.parts))
    numbered = {int(match.group(1) or 0): layers.parts[match.group()] for match in matches}
    return [
        numbered.get(at) for at in (sorted(numbered) if len(numbered) == count else range(count))
    ]
