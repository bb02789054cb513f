"""What needs Keras 2 itself: its internals, optimizers of one's own, and libraries built on it."""

from __future__ import annotations

import re
from typing import Iterator

import libcst as cst

from tfcompat._tools.migrate import keras_names, removed
from tfcompat._tools.migrate.edits import Finding
from tfcompat._tools.migrate.project import Project
from tfcompat._tools.migrate.script import Script

_LIBRARIES = (
    (r"tensorflow_hub\.(KerasLayer|keras_layer)", "hub.KerasLayer is a layer of Keras 2."),
    (r"tf\.feature_column", "Keras 3 takes no feature columns. Their successor is FeatureSpace."),
    (r"tensorflow_probability\.layers", "TensorFlow Probability has layers of Keras 2."),
    (r"tensorflow_model_optimization|transformers\.TF\w+", "This library is made for Keras 2."),
    (r"keras_contrib", "keras_contrib needs standalone Keras."),
    (r"tf\.(keras\.)?estimator|tensorflow_estimator", "Estimators ended with TensorFlow 2.15."),
    (r"tf\.examples", "TensorFlow 2 has no tensorflow.examples."),
)
_ANY_LIBRARY = re.compile(rf"({'|'.join(start for start, _ in _LIBRARIES)})(\.|$)")
_OF_AN_OPTIMIZER = {"get_updates", "_resource_apply_dense", "_create_slots"}
_OWN_OPTIMIZER = "An optimizer of your own is built on the internals of its release's Keras."


def find(script: Script, project: Project) -> Iterator[Finding]:
    for node in script.references():
        name = script.name(node)
        rows = _LIBRARIES if _ANY_LIBRARY.match(name) else ()
        yield from (Finding(node, text) for start, text in rows if re.match(start, name))
    for node, written in removed.uses(script):
        if not removed.remedy_for(written) and not _ANY_LIBRARY.match(keras_names.public(written)):
            yield Finding(node, f"Keras 3 has no {written}.")
    for owner in script.all(cst.ClassDef):
        methods = {each.name.value for each in script.all(cst.FunctionDef, within=owner)}
        is_derived = any(".optimizers." in script.name(base.value) for base in owner.bases)
        if methods & _OF_AN_OPTIMIZER or (is_derived and "update_step" in methods):
            yield Finding(owner.name, _OWN_OPTIMIZER)
