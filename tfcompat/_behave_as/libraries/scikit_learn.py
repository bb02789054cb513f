"""The wrappers for scikit-learn, which are standalone Keras's file, run against ``tf.keras``."""

from __future__ import annotations

import importlib
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from typing import Any

from tfcompat._behave_as.importing import Request
from tfcompat._behave_as.stages import Stages

#: The file's imports are relative, so that under this name they lead to the Keras that runs.
MODULE = "tensorflow.python.keras.wrappers.scikit_learn"


def serve(stages: Stages) -> None:
    """Get ready for their import."""

    def find(request: Request) -> ModuleSpec | None:
        if request.name != MODULE:
            return None
        file = stages.companions.path_of("keras") / "wrappers" / "scikit_learn.py"
        return importlib.util.spec_from_file_location(MODULE, file)

    stages.importer.finders.insert(0, find)
    for name in (MODULE, "keras.wrappers.scikit_learn"):
        stages.importer.after(name, lambda name=name: _bring_up_to_date(name))  # type: ignore[misc]


def _bring_up_to_date(module: str) -> None:
    """Give the wrappers what scikit-learn has asked of every estimator since its version 1.6."""

    def tags(_: object) -> Any:
        return importlib.import_module("sklearn.base").BaseEstimator().__sklearn_tags__()

    wrappers: Any = sys.modules[module]
    wrappers.BaseWrapper.__sklearn_tags__ = tags
    # They read the parameters of two methods that a later Sequential lacks.
    predicting = dict.fromkeys(("predict_classes", "predict_proba"), wrappers.Sequential.predict)
    wrappers.Sequential = type("Sequential", (wrappers.Sequential,), predicting)
