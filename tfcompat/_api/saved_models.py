"""``load_model``."""

from __future__ import annotations

import os
import sys
from typing import Any, Mapping

from tfcompat._errors import InputError


def load_model(
    path: str | os.PathLike[str] | Any,
    *,
    custom_objects: Mapping[str, Any] | None = None,
    compile: bool = True,
    trust: bool = False,
) -> Any:
    """Open a model that any Keras saved, as a ``tf.keras`` model of the running release.

    It computes what it computed on the release that saved it. What cannot come along is named in
    a warning.

    Args:
        path: An ``.h5`` or ``.keras`` file, a SavedModel folder, or an architecture in JSON with
            its weights beside it. The content tells which, not the suffix. It may lie in one of
            TensorFlow's file systems, or be an open ``h5py.File``.
        custom_objects: Your own classes and functions, by name. A function under the name of a
            ``Lambda``, or a layer under the name of any layer, takes that layer's place.
        compile: Whether the loss, the metrics, and the optimizer with its state come along.
        trust: Whether the file may run code: its bytecode, the modules that it names, and ops
            that touch files. It also lets a folder's links lead out of it.

    Raises:
        ModelFileError: The file is missing, damaged, unsafe or past a limit. Or it has layers
            without an equal here, which the message lists. For a missing file it is a
            ``FileNotFoundError`` too.
    """
    is_open = isinstance(path, getattr(sys.modules.get("h5py"), "Group", ()))
    if not (is_open or isinstance(path, (str, bytes, os.PathLike))):
        raise InputError(
            f"path must be the name of a file or a folder, or an open h5py.File, not {path!r}."
        )
    if not isinstance(custom_objects or {}, Mapping):
        raise InputError(f"custom_objects must be a dict by names, not {custom_objects!r}.")
    for name, flag in (("compile", compile), ("trust", trust)):
        if flag not in (True, False):
            raise InputError(f"{name} must be True or False, not {flag!r}.")
    import tfcompat._platform.tf  # noqa: F401  It says so if TensorFlow, and with it h5py, is missing.
    from tfcompat._loading import loading

    request = loading.Request(custom_objects or {}, compile, trust)
    return loading.load(path if is_open else os.path.expanduser(os.fsdecode(path)), request)[0]
