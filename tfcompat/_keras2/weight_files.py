"""Weights in Keras 2's two formats, so that each Keras reads what the other wrote."""

from __future__ import annotations

import contextlib
import importlib
import io
import logging
import os
from pathlib import Path
from typing import Any, Callable

import h5py
import numpy as np

from tfcompat._common import files
from tfcompat._errors import ModelFileError
from tfcompat._keras2 import checkpoints, slot_order, weight_order
from tfcompat._keras2.variables import without_slash
from tfcompat._loading.readers import h5, hdf5
from tfcompat._loading.weights import assign
from tfcompat._platform.patching import Patches, Span
from tfcompat._platform.protocols import Model, Variable
from tfcompat._platform.tf import has, tf

HDF5_SUFFIXES = (".h5", ".hdf5")


patches = Patches(Span.KERAS2, when="keras3")


def legacy_format() -> Any:
    """Keras 3's module for Keras 2's HDF5 files."""
    return importlib.import_module("keras.src.legacy.saving.legacy_h5_format")


def may_write(path: str, overwrite: bool) -> bool:
    """Tell whether a file may be written. Without ``overwrite``, Keras asks the user."""
    if overwrite or not tf.io.gfile.exists(path):
        return True
    return importlib.import_module("keras.src.utils.io_utils").ask_to_proceed_with_overwrite(path)


@patches.wrap(
    "tf.keras.Model.save_weights",
    reason="Weights are saved as HDF5 or as a TensorFlow checkpoint, by the path's suffix.",
)
def _save_old_weights(
    save: Callable[..., None],
    model: Model,
    filepath: Any,
    overwrite: bool = True,
    save_format: str | None = None,
    options: object = None,
    **kwargs: object,
) -> None:
    path = os.fspath(filepath)
    if kwargs or path.endswith((".weights.h5", ".weights.json")):
        with slot_order.as_in_files(model):
            save(model, filepath, overwrite, **kwargs)
    elif save_format in ("h5", "hdf5", "keras") or path.endswith((*HDF5_SUFFIXES, ".keras")):
        if may_write(path, overwrite):
            with weight_order.as_in_files():
                _write_hdf5(model, path)
    elif may_write(f"{path}.index", overwrite):
        checkpoints.write(model, path, options)


def _write_hdf5(model: Model, path: str) -> None:
    # Keras 3's own writer fails on two weights of one name.
    groups, own = _by_layer(model), _own_weights(model)
    contents = io.BytesIO()
    with h5py.File(contents, "w") as file:
        file.attrs.update(layer_names=np.array([n.encode() for n in groups], "S"))
        file.attrs.update(backend=np.bytes_("tensorflow"), keras_version=np.bytes_(has.keras))
        for layer, weights in {**groups, "top_level_model_weights": own}.items():
            group = file.create_group(layer)
            names = [f"{weight.name}:{at}".encode() for at, weight in enumerate(weights)]
            group.attrs["weight_names"] = np.array(names, "S")
            for name, weight in zip(names, weights):
                group[name] = weight.numpy()
    with files.replacing(path) as target:
        target.write(contents.getbuffer())


@patches.wrap(
    "tf.keras.Model.load_weights", reason="Weights are read from both, and from a SavedModel."
)
def _load_old_weights(
    load: Callable[..., None], model: Model, filepath: Any, *args: Any, **kwargs: Any
) -> Any:
    path = str(filepath)
    inside = os.path.join(path, "model.weights.h5")
    if tf.io.gfile.isdir(path) and tf.io.gfile.exists(inside):
        with slot_order.as_in_files(model):
            return load(model, inside)
    for prefix in (path, os.path.join(path, "variables", "variables")):
        if tf.io.gfile.exists(f"{prefix}.index"):
            return checkpoints.read(model, prefix, bool(kwargs.get("skip_mismatch")))
    if os.path.isfile(path) and hdf5.is_hdf5(Path(path)):
        with contextlib.ExitStack() as stack:
            file = hdf5.open_checked(Path(path), stack)
            if h5.has_weights(file):
                with weight_order.as_in_files(not file.text("keras_version").startswith("2.")):
                    return _read_hdf5(model, file, *args, **kwargs)
    with slot_order.as_in_files(model):
        return load(model, filepath, *args, **kwargs)


def _read_hdf5(
    model: Model,
    file: hdf5.Contents,
    by_name: bool = False,
    skip_mismatch: bool = False,
    options: object = None,
) -> None:
    """Pair the file's layers with the model's as Keras 2 does: in their order, or by name."""
    lists, top_level = h5.weights_in(file)
    layers = [(name, weights) for name, weights in _by_layer(model).items() if weights]
    stored = [arrays for arrays in lists.values() if arrays]
    if by_name:
        lists = {without_slash(name): arrays for name, arrays in lists.items()}
        layers = [(name, weights) for name, weights in layers if name in lists]
        stored = [lists[name] for name, _ in layers]
    elif len(layers) != len(stored):
        raise ModelFileError(
            f"{model.name} has {len(layers)} layers with weights, but the file has {len(stored)}. "
            "Build the model as it was saved, or pass by_name=True."
        )
    if top_level:
        layers, stored = [*layers, (model.name, _own_weights(model))], [*stored, top_level]
    pairs = []
    for (name, weights), arrays in zip(layers, stored):
        wanted, found = ([tuple(each.shape) for each in side] for side in (weights, arrays))
        if wanted != found:
            problem = f"{name} has weights of the shapes {wanted}, but the file has {found}."
            if not skip_mismatch:
                raise ModelFileError(f"{problem} Pass skip_mismatch=True to leave those out.")
            logging.getLogger("tfcompat").warning(
                "%s Those that differ keep their values.", problem
            )
        if len(wanted) == len(found):
            pairs += [
                (w, array) for w, array in zip(weights, arrays) if tuple(w.shape) == array.shape
            ]
    assign(pairs)
    checkpoints.follow_weights(model)


def _by_layer(model: Model) -> dict[str, list[Variable]]:
    layers = weight_order.layers_of(model)
    return {each.name: each.trainable_weights + each.non_trainable_weights for each in layers}


def _own_weights(model: Model) -> list[Variable]:
    return model._trainable_variables + model._non_trainable_variables
