"""Run the real ``tensorflow-estimator`` 2.15, without the parts that TensorFlow has removed."""

from __future__ import annotations

import functools
import importlib
import sys
import types
from typing import Any

from tfcompat._behave_as.names import lost
from tfcompat._behave_as.stages import Stages

#: It imports these, but needs them only for what they say.
_REMOVED = {
    "tensorflow.python.distribute.estimator_training": "a distribution strategy",
    "tensorflow.python.tpu.session_support": "a TPU",
    "tensorflow.python.tpu.tpu_embedding": "TPU embeddings",
    "tensorflow.python.tpu.tpu_embedding_gradient": "TPU embeddings",
}


class _Removed(types.ModuleType):
    """A module whose members can be imported, and raise an error once they are called."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if name == "should_run_distribute_coordinator":
            return lambda config: False
        message = (
            f"An Estimator cannot use {_REMOVED[self.__name__]} here, since TensorFlow has removed "
            "the code for it. Do without, or run the real release: tfcompat run SCRIPT --tf 2.15"
        )
        return vars(self).setdefault(name, lost.stand_in(name, message))


def serve(stages: Stages) -> None:
    """Get ready for its import."""
    stages.importer.before("tensorflow_estimator", _lay_ground)
    for version in ("v1", "v2"):
        api = f"tensorflow_estimator.python.estimator.api._{version}.estimator"
        stages.importer.after(api, functools.partial(_add_lost_names, api))


def _add_lost_names(module: str) -> None:
    for name in lost.OF_ESTIMATORS:
        setattr(sys.modules[module], name, getattr(lost, name))


def _lay_ground() -> None:
    for name in _REMOVED:
        try:
            importlib.import_module(name)
        except ImportError:
            parent, _, child = name.rpartition(".")
            sys.modules[name] = _Removed(name)
            setattr(importlib.import_module(parent), child, sys.modules[name])
    exports: Any = importlib.import_module("tensorflow.python.util.tf_export")
    exports.ESTIMATOR_API_NAME = "estimator"
    for table, suffix in ((exports.API_ATTRS, ""), (exports.API_ATTRS_V1, "_v1")):
        names = (f"_estimator_api_names{suffix}", f"_estimator_api_constants{suffix}")
        table["estimator"] = exports._Attributes(*names)
