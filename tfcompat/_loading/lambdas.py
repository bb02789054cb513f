"""The function of a ``Lambda``: one that Keras itself wrote, or else that of a trusted file."""

from __future__ import annotations

import base64
import binascii
import builtins
import math
import sys
from types import FunctionType
from typing import Any, Callable, Mapping

import numpy as np

from tfcompat._loading import bytecode
from tfcompat._loading.context import NoEqual
from tfcompat._loading.description import Bytecode
from tfcompat._platform.tf import tf

REMEDY = "pass a function under the layer's name in custom_objects"


def of_applications(settings: Mapping[str, Any]) -> Callable[..., Any] | None:
    """The only ``Lambda`` in Keras's InceptionResNetV2, which needs none of the stored code."""
    module, arguments = str(settings.get("module")), settings.get("arguments") or ()
    if module.endswith("applications.inception_resnet_v2") and list(arguments) == ["scale"]:
        return lambda inputs, scale: inputs[0] + inputs[1] * scale
    return None


def revived(stored: Bytecode, names: Mapping[str, Any]) -> Callable[..., Any]:
    """Make the function that the file holds.

    It sees the modules that scripts usually import, and ``names``.
    """
    try:
        data = base64.b64decode(stored.code.replace("\n", ""), validate=True)
    except (binascii.Error, ValueError):  # Keras 2.0 wrote the bytes as they were.
        data = stored.code.encode("raw_unicode_escape")
    code = bytecode.loads(data)
    if code is None:
        ours = "{}.{}".format(*sys.version_info)
        raise NoEqual(f"holds bytecode of another Python than {ours}; {REMEDY}")
    modules = {"tf": tf, "tensorflow": tf, "keras": tf.keras, "np": np, "math": math}
    modules.update(K=tf.keras.backend, backend=tf.keras.backend, __builtins__=builtins)
    cells = tuple(map(_cell, stored.closure or ()))
    return FunctionType(code, {**modules, **names}, None, tuple(stored.defaults or ()), cells)


def _cell(value: object) -> Any:
    return (lambda: value).__closure__[0]  # type: ignore[index]
