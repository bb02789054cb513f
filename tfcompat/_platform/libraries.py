"""Say whose code something is. This is the one definition of "the user's code"."""

from __future__ import annotations

import enum
import functools
import os
import re
import sys
import sysconfig
from typing import Any, Mapping

#: The names of the folders that packages are installed into.
PACKAGE_FOLDERS = ("site-packages", "dist-packages")
_FRAMEWORK = frozenset(
    ("keras", "numpy", "tensorboard", "tensorflow", "tensorflow_core", "tf_keras", "tfcompat")
)
_OUR_FOLDER = os.path.dirname(os.path.dirname(os.path.abspath(__file__))) + os.sep
_OF_ANY_PYTHON = re.compile(r"^<frozen |[\\/]lib(64)?[\\/]python\d")


class Origin(enum.Enum):
    """Where code comes from."""

    #: The user's scripts, notebooks and modules: all that is none of the others.
    OWN = enum.auto()
    #: Any other installed package.
    INSTALLED = enum.auto()
    #: The standard library.
    PYTHON = enum.auto()
    #: TensorFlow, Keras, NumPy and tfcompat.
    FRAMEWORK = enum.auto()


def origin_of_file(path: str) -> Origin:
    """For a file that may be another Python's. Of the framework, a path tells only tfcompat."""
    if path.startswith(_OUR_FOLDER):
        return Origin.FRAMEWORK
    if any(folder in path for folder in PACKAGE_FOLDERS):
        return Origin.INSTALLED
    is_pythons = path.startswith(_stdlib()) or _OF_ANY_PYTHON.search(path)
    return Origin.PYTHON if is_pythons else Origin.OWN


@functools.lru_cache(maxsize=None)
def origin_of(module_name: object) -> Origin:
    """For a module's name, as a class has it in ``__module__``."""
    name = str(module_name or "")  # In a proxy's class it is a property.
    package = name.partition(".")[0]
    if package in _FRAMEWORK:
        return Origin.FRAMEWORK
    if package == "__main__":  # Under a profiler or a debugger, that module is the tool's.
        return Origin.OWN
    if package in sys.builtin_module_names or package.startswith("namedtuple_"):
        return Origin.PYTHON
    modules = (getattr(sys.modules.get(each), "__dict__", {}) for each in (name, package))
    return origin_of_file(next(filter(None, (each.get("__file__") for each in modules)), ""))


def origin_of_code(namespace: Mapping[str, Any]) -> Origin:
    """For the globals of a function. Its ``__module__`` may be that of a function that it wraps."""
    if "implement_array_function" in namespace:  # NumPy 1.17 to 1.24 makes functions with exec.
        return Origin.FRAMEWORK
    return origin_of(namespace.get("__name__"))


@functools.lru_cache(maxsize=None)
def is_library(module_name: object) -> bool:
    """Whether a module belongs to TensorFlow, Keras, NumPy, tfcompat or Python itself."""
    return origin_of(module_name) in (Origin.FRAMEWORK, Origin.PYTHON)


@functools.lru_cache(maxsize=None)
def _stdlib() -> str:
    return sysconfig.get_path("stdlib") + os.sep
