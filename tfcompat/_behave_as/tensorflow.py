"""Change TensorFlow, as soon as it has been imported."""

from __future__ import annotations

import importlib
import os
import sys

from tfcompat._behave_as import importers, version
from tfcompat._behave_as.libraries import (
    contrib_sources,
    estimators,
    scikit_learn,
    standalone_keras,
)
from tfcompat._behave_as.meanings import (
    arguments,
    augmentation,
    callbacks,
    draws,
    layers,
    losses,
    methods,
    op_counts,
    optimizers,
    saving,
    training,
)
from tfcompat._behave_as.names.finder import OldNames, version_1_names
from tfcompat._behave_as.stages import Stages
from tfcompat._platform.capabilities import capabilities
from tfcompat._releases.companions import has_standalone_keras

_MEANINGS = (
    *(arguments, augmentation, callbacks, draws, layers, losses, methods, op_counts),
    *(optimizers, saving, training),
)


def change(stages: Stages) -> None:
    """Give it the named release's mode, names, meanings, libraries and version."""
    tensorflow, undone = sys.modules["tensorflow"], stages.undone
    if "graph-mode" in undone:
        _enter_graph_mode()
    importlib.import_module(stages.plan.keras)
    capabilities()  # It keeps the true versions.
    names = OldNames(stages)
    names.serve()
    for part in _MEANINGS:
        stages.apply(part.patches)
    os.environ.setdefault("TF_ADDONS_PY_OPS", "1")  # Its compiled ops fit only its own release.
    if "contrib" in undone:
        contrib_sources.serve(stages, names)
    if "estimators" in undone:
        estimators.serve(stages)
    if "scikit-learn-wrappers" in undone:
        scikit_learn.serve(stages)

    if not capabilities().sessions and has_standalone_keras(stages.plan.named.line):
        version_1 = version_1_names(names, tensorflow)
        importers.serve(stages, tensorflow, version_1)
    if has_standalone_keras(stages.plan.named.line):
        standalone_keras.serve(stages)
    version.tell(stages)


def _enter_graph_mode() -> None:
    v1 = importlib.import_module("tensorflow.compat.v1")
    deprecation = importlib.import_module("tensorflow.python.util.deprecation")
    with deprecation.silence():
        v1.disable_v2_behavior()
