"""Which attributes of Keras's objects are settings, which a traced step has baked in."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfcompat._backend import layer_paths
from tfcompat._backend.libraries import is_library
from tfcompat._backend.tf import is_variable, tf

#: Starts the path of an object that was found within another, and not by a name.
PART = "part"
_PRIVATE_SETTINGS = (
    "_trainable",
    "_activity_regularizer",
    "_learning_rate",
    "_clipnorm",
    "_clipvalue",
    "_global_clipnorm",
)
#: Keras sets these by itself, as it builds and runs a model.
_BOOKKEEPING = (
    "built",
    "history",
    "inputs",
    "outputs",
    "input_names",
    "output_names",
    "input_spec",
    "state_spec",
    "constants_spec",
    "states",
    "stop_training",
    "stop_evaluating",
    "stop_predicting",
)
_Layer = tf.keras.layers.Layer
_KERAS_CLASSES = (
    "Layer",
    "Optimizer",
    "OptimizerV2",
    "_BaseOptimizer",
    "BaseOptimizer",
    "Loss",
    "Regularizer",
    "Constraint",
    "LearningRateSchedule",
)


def _kinds(value: object) -> set[str]:
    return {cls.__name__ for cls in type(value).__mro__ if is_library(cls.__module__)}


def has_settings(value: object) -> bool:
    """Whether this is a layer, an optimizer, a loss or the like, or one of Keras 3's variables."""
    return not _kinds(value).isdisjoint(_KERAS_CLASSES) or _is_keras_variable(type(value))


def _is_keras_variable(cls: type) -> bool:
    return hasattr(cls, "assign_sub") and cls.__module__.startswith("keras.")


def tracks_attributes(value: object) -> bool:
    """Whether TensorFlow goes through this object's attributes, and keeps some of its own."""
    return has_settings(value) or "Module" in _kinds(value)


def may_be_users(name: str, value: object) -> bool:
    """Whether a read of this attribute, on the user's subclass, is not just Keras's bookkeeping."""
    if name in _BOOKKEEPING:
        return False
    if not name.startswith("_") or isinstance(value, (int, float, str, np.ndarray)):
        return True
    return not is_library(getattr(value, "__module__", None) or "builtins")


def names_in(value: object) -> list[str]:
    """The settings of an object of Keras's. Those of a subclass count when they are read."""
    own = getattr(value, "__dict__", {}) if has_settings(value) else {}
    names = [name for name in (*_PRIVATE_SETTINGS, "trainable") if name in own]
    if isinstance(value, tf.keras.Sequential):  # Layers can be added and taken off.
        names += [name for name in ("_layers", "_self_tracked_trackables") if name in own]
    if isinstance(value, tf.keras.Model):
        return names + [name for name in ("loss", "optimizer") if name in own]
    if is_library(type(value).__module__) and not is_variable(value):
        names += [name for name in own if not name.startswith("_") and name not in _BOOKKEEPING]
    return names


def parts_of(value: Any) -> list[object]:
    """The layers and the variables that Keras reaches from this object by ways of its own."""
    if not (isinstance(value, _Layer) or "Module" in _kinds(value)):
        return []
    parts: list[object] = list(value.layers) if isinstance(value, tf.keras.Model) else []
    inner = layer_paths.attributes(
        value, lambda cls: issubclass(cls, _Layer) or _is_keras_variable(cls)
    )
    return [*parts, *(part for _, part in inner)]
