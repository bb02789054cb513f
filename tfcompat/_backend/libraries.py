"""Tell the user's code from the libraries that it calls."""

from __future__ import annotations

import functools
import sys
import sysconfig

_PACKAGES = frozenset(
    ("keras", "numpy", "tensorboard", "tensorflow", "tensorflow_core", "tf_keras", "tfcompat")
)


@functools.lru_cache(maxsize=None)
def is_library(module_name: object) -> bool:
    """Whether a module belongs to TensorFlow, Keras, NumPy, tfcompat or Python itself."""
    package = str(module_name or "").partition(".")[0]  # In a proxy's class it is a property.
    if package in _PACKAGES or package in sys.builtin_module_names:
        return True
    path = getattr(sys.modules.get(package), "__file__", None) or ""
    return path.startswith(sysconfig.get_path("stdlib")) and "-packages" not in path
