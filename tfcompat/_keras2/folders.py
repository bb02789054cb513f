"""``model.save`` to a folder, which holds both a SavedModel and Keras 3's own files."""

from __future__ import annotations

import logging
import os
import tempfile
from typing import Any, Callable

from tfcompat._errors import InputError, UnsupportedError
from tfcompat._keras2 import added_losses, weight_files
from tfcompat._platform.patching import Patches, Span
from tfcompat._platform.protocols import Model
from tfcompat._platform.tf import tf

_KERAS_FILES = ("config.json", "metadata.json", "model.weights.h5")
_log = logging.getLogger("tfcompat")


patches = Patches(Span.KERAS2, when="keras3")


@patches.wrap(
    "keras.src.saving.saving_api:save_model",
    "tf.keras.models.save_model",
    reason="A path without a known suffix is saved as a folder.",
)
def _save_folder(
    save: Callable[..., Any],
    model: Model,
    filepath: Any,
    overwrite: bool = True,
    include_optimizer: bool = True,
    save_format: str | None = None,
    signatures: Any = None,
    options: Any = None,
    save_traces: bool = True,
    **kwargs: Any,
) -> Any:
    if added_losses.has_unsaved(model):
        _log.warning(
            "%s is saved without a loss that was added as a function, or what a Sequential got "
            "from add_loss and add_metric. Add those again before you train the loaded model.",
            model.name,
        )
    path = os.fspath(filepath) if isinstance(filepath, os.PathLike) else filepath
    is_keras3 = not isinstance(path, str) or kwargs.get("zipped") is False
    if (
        is_keras3
        or path.startswith("hf://")
        or path.endswith((".keras", *weight_files.HDF5_SUFFIXES))
    ):
        return save(model, filepath, overwrite, include_optimizer=include_optimizer, **kwargs)
    if save_format in ("h5", "hdf5"):
        return weight_files.legacy_format().save_model_to_hdf5(
            model, path, overwrite, include_optimizer
        )
    if not weight_files.may_write(path, overwrite):
        return None
    if not model.built and signatures is None:
        raise InputError(f"{model.name} has no inputs yet. Call it on a batch before you save it.")
    with tempfile.TemporaryDirectory(prefix="tfcompat-") as draft:
        try:
            save(model, draft, zipped=False)
        except (NotImplementedError, TypeError, UnsupportedError) as error:
            reason = str(error).strip().partition("\n")[0]
            _log.warning("%s gets only the model's graph, since it has no config: %s", path, reason)
            _remove_keras_files(draft)
        tf.saved_model.save(model, draft, signatures, options)
        _remove_keras_files(path)
        _copy(draft, path)
    return None


def _remove_keras_files(folder: str) -> None:
    for name in _KERAS_FILES:
        if tf.io.gfile.exists(os.path.join(folder, name)):
            tf.io.gfile.remove(os.path.join(folder, name))


def _copy(draft: str, folder: str) -> None:
    # The folder may be remote.
    for parent, _, names in os.walk(draft):
        target = folder + parent[len(draft) :]
        tf.io.gfile.makedirs(target)
        for name in names:
            tf.io.gfile.copy(os.path.join(parent, name), os.path.join(target, name), overwrite=True)
