"""Weights in Keras 2's two formats, so that each Keras reads what the other wrote."""

from __future__ import annotations

import importlib
import io
import os
import types
from typing import Any, Callable, Iterator

import numpy as np

from tfcompat._common import files
from tfcompat._keras2 import object_graph
from tfcompat._platform.patching import Applied, Keras2Patch, wrap
from tfcompat._platform.tf import has, tf

HDF5_SUFFIXES = (".h5", ".hdf5")


def patches() -> Iterator[Applied]:
    """Patches on models."""
    yield wrap(Keras2Patch.SAVE_OLD_WEIGHTS, _save)
    yield wrap(Keras2Patch.LOAD_OLD_WEIGHTS, _load)


def legacy_format() -> Any:
    """Keras 3's module for Keras 2's HDF5 files."""
    return importlib.import_module("keras.src.legacy.saving.legacy_h5_format")


def may_write(path: str, overwrite: bool) -> bool:
    """Without ``overwrite``, Keras asks."""
    if overwrite or not tf.io.gfile.exists(path):
        return True
    return importlib.import_module("keras.src.utils.io_utils").ask_to_proceed_with_overwrite(path)


def _save(
    save: Callable[..., None],
    model: Any,
    filepath: Any,
    overwrite: bool = True,
    save_format: str | None = None,
    options: Any = None,
    **kwargs: Any,
) -> None:
    path = os.fspath(filepath)
    if kwargs or path.endswith((".weights.h5", ".weights.json")):
        save(model, filepath, overwrite, **kwargs)
    elif save_format in ("h5", "hdf5", "keras") or path.endswith((*HDF5_SUFFIXES, ".keras")):
        if may_write(path, overwrite):
            _write_hdf5(model, path)
    elif may_write(f"{path}.index", overwrite):
        object_graph.write(model, path, options)


def _write_hdf5(model: Any, path: str) -> None:
    """Keras 3's own writer fails on two weights of one name."""
    import h5py

    groups = {
        each.name: each.trainable_weights + each.non_trainable_weights for each in model.layers
    }
    own = model._trainable_variables + model._non_trainable_variables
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


def _load(load: Callable[..., None], model: Any, filepath: Any, *args: Any, **kwargs: Any) -> Any:
    import h5py

    path = str(filepath)
    inside = os.path.join(path, "model.weights.h5")
    if tf.io.gfile.isdir(path) and tf.io.gfile.exists(inside):
        return load(model, inside)
    for prefix in (path, os.path.join(path, "variables", "variables")):
        if tf.io.gfile.exists(f"{prefix}.index"):
            return object_graph.read(model, prefix, kwargs.get("options"))
    if os.path.isfile(path) and h5py.is_hdf5(path):
        with h5py.File(path, "r") as file:
            group = file.get("model_weights", file)
            if "layer_names" in group.attrs:
                return _read_hdf5(model, group, *args, **kwargs)
    return load(model, filepath, *args, **kwargs)


class _Everything:
    def __contains__(self, _: object) -> bool:
        return True


def _read_hdf5(
    model: Any, group: Any, by_name: bool = False, skip_mismatch: bool = False, options: Any = None
) -> None:
    # The reader looks for the model's own variables among its weights with ``==``, which fails.
    own = {
        name: getattr(model, name)
        for name in ("name", "layers", "_trainable_variables", "_non_trainable_variables")
    }
    view = types.SimpleNamespace(**own, weights=_Everything())
    if by_name:
        legacy_format().load_weights_from_hdf5_group_by_name(group, view, skip_mismatch)
    else:
        legacy_format().load_weights_from_hdf5_group(group, view, *[True] * skip_mismatch)
