"""Have ``tf.__version__`` tell the named release, so that code takes the branch of then."""

from __future__ import annotations

import contextlib
import functools
import importlib
import sys
from typing import Any, Iterator

from tfcompat._behave_as.stages import Stages
from tfcompat._platform.versions import major_minor
from tfcompat._releases.companions import has_standalone_keras

#: As they are imported, these refuse a TensorFlow that is older than the one they were built for.
_NEED_THE_TRUTH = ("tensorflow_probability", "tensorflow_model_optimization", "tensorflow_hub")
#: What ``tf.keras.__version__`` said from each line on, until it followed TensorFlow's.
_KERAS_VERSIONS = {(1, 0): "2.2.4-tf", (2, 2): "2.3.0-tf", (2, 3): "2.4.0", (2, 5): None}


def tell(stages: Stages) -> None:
    """Set the versions. tfcompat itself asks ``capabilities``, which has the true ones."""
    named, tensorflow = stages.plan.named, sys.modules["tensorflow"]
    _set_tensorflows(named.version)
    for name in _NEED_THE_TRUTH:
        stages.importer.around(
            name, functools.partial(_truth, stages.plan.installed, named.version)
        )
    said = [text for first, text in _KERAS_VERSIONS.items() if first <= major_minor(named.line)]
    version = said[-1] or f"{named.line}.0"
    dir(tensorflow.keras)  # It may be lazy.
    tensorflow.keras.__version__ = version
    if not has_standalone_keras(named.line):
        importlib.import_module("keras").__version__ = version


def _set_tensorflows(version: str) -> None:
    tensorflow: Any = sys.modules["tensorflow"]
    for module in (tensorflow, tensorflow.compat.v1, tensorflow.compat.v2):
        module.__version__ = module.version.VERSION = version
    tensorflow.compat.v1.VERSION = version


@contextlib.contextmanager
def _truth(installed: str, named: str) -> Iterator[None]:
    _set_tensorflows(installed)
    try:
        yield
    finally:
        _set_tensorflows(named)
