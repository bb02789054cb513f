"""Which attributes of Keras's objects are settings, which are the user's, and which neither."""

from __future__ import annotations

import functools
import re
import types
from typing import Any, Iterator

import numpy as np

from tfcompat._model_state import layer_paths
from tfcompat._platform.libraries import Origin, is_library, origin_of
from tfcompat._platform.tf import tf

_PRIVATE_SETTINGS = (
    *("_trainable", "_activity_regularizer", "_learning_rate", "_hyper"),
    *("_clipnorm", "_clipvalue", "_global_clipnorm", "_fn", "_fn_kwargs"),
)
#: Keras sets these by itself, as it builds and runs a model.
_BOOKKEEPING = (
    *("built", "build", "history", "inputs", "outputs", "input_names", "output_names"),
    *("input_spec", "state_spec", "constants_spec", "states", "updates", "weights"),
    *("stop_training", "stop_evaluating", "stop_predicting"),
)
#: Of all that a model has, these shape its steps. The methods can be replaced on one model.
_MODEL_SETTINGS = (
    *("loss", "optimizer", "trainable", "call", "compute_loss", "compute_metrics"),
    *("train_step", "test_step", "predict_step"),
)
_Layer = tf.keras.layers.Layer
_WITH_SETTINGS = {
    *("Layer", "Optimizer", "OptimizerV2", "_BaseOptimizer", "BaseOptimizer", "Loss", "Metric"),
    *("Regularizer", "Constraint", "LearningRateSchedule"),
}
#: These classes of TensorFlow's only hold values for the user.
_HOLDERS = {"HParams", "_FlagValuesWrapper"}
#: TensorFlow puts these in the place of a collection that is given to a layer or a module.
_WRAPPERS = {"ListWrapper", "_ListWrapper", "_DictWrapper", "_TupleWrapper"}


def _bases(cls: type) -> tuple[type, ...]:
    return tuple(each for each in cls.__mro__ if origin_of(each.__module__) is Origin.FRAMEWORK)


def _kinds(value: object) -> set[str]:
    return {cls.__name__ for cls in _bases(type(value))}


def unwrapped(value: Any) -> Any:
    """The plain collection behind one that TensorFlow tracks; anything else as it is."""
    if type(value).__name__ not in _WRAPPERS or not is_library(type(value).__module__):
        return value
    return value.__wrapped__ if hasattr(value, "__wrapped__") else value._storage


def is_frameworks(value: object) -> bool:
    """Whether TensorFlow or Keras keeps state of its own in this object."""
    kinds = _kinds(value)
    is_data = issubclass(type(value), (np.ndarray, dict, list, tuple, set))
    return bool(kinds) and not is_data and kinds.isdisjoint(_HOLDERS)


def has_settings(value: object) -> bool:
    """Whether this is a layer, an optimizer, a loss or the like, or one of Keras 3's variables."""
    return not _kinds(value).isdisjoint(_WITH_SETTINGS) or _is_keras_variable(type(value))


def is_trained(cls: type) -> bool:
    """Whether a step changes the objects of this class: variables, and what holds them."""
    names = {each.__name__ for each in _bases(cls)}
    holds = not names.isdisjoint(("Layer", "Metric")) or any("Optimizer" in each for each in names)
    return holds or hasattr(cls, "assign_sub")


def _is_keras_variable(cls: type) -> bool:
    return hasattr(cls, "assign_sub") and cls.__module__.startswith("keras.")


def is_bookkeeping(value: object, name: str) -> bool:
    """Whether this is an attribute that the framework keeps for itself."""
    return name in _BOOKKEEPING or (name.startswith("_") and name in _known_to(type(value)))


def names_in(value: object) -> list[str]:
    """What Keras itself reads of an object: its settings, and the methods that the user wrote."""
    if not has_settings(value):
        return []
    own, known = vars(value), _known_to(type(value))
    names = [name for name in _PRIVATE_SETTINGS if name in own]
    for cls in type(value).__mro__:
        members = {} if is_library(cls.__module__) else vars(cls)
        names += [k for k, v in members.items() if k in known and type(v) is types.FunctionType]
    if isinstance(value, tf.keras.Sequential):  # Layers can be added and taken off.
        names += [name for name in ("_layers", "_self_tracked_trackables") if name in own]
    if isinstance(value, tf.keras.Model):
        return [*names, *_MODEL_SETTINGS]
    if not _is_keras_variable(type(value)):
        names += [n for n in own if n in known and not (n.startswith("_") or n in _BOOKKEEPING)]
    return names


def users_names(value: object) -> list[str]:
    """The attributes that the user has put on an object of the framework's."""
    known, own = _known_to(type(value)), getattr(value, "__dict__", {})
    return [name for name in own if not (name in known or name.startswith("_"))]


def open_names(value: object) -> list[str]:
    """The attributes that may lead to the user's objects. A callback or a loader has no others."""
    kinds = _kinds(value)
    if has_settings(value) or "Module" in kinds:
        return users_names(value)
    is_open = kinds & _HOLDERS or re.search("keras|tfcompat", type(value).__module__)
    return list(getattr(value, "__dict__", {})) if is_open else []


def parts_of(value: Any) -> list[object]:
    """The layers, metrics and variables that Keras reaches from this object by ways of its own."""
    if not (isinstance(value, _Layer) or "Module" in _kinds(value)):
        return []
    parts: list[object] = list(value.layers) if isinstance(value, tf.keras.Model) else []
    inner = layer_paths.attributes(
        value, lambda cls: issubclass(cls, _Layer) or _is_keras_variable(cls)
    )
    return [*parts, *(part for _, part in inner)]


def _known_to(cls: type) -> frozenset[str]:
    return _mentioned_by(_bases(cls))


@functools.lru_cache(maxsize=None)
def _mentioned_by(classes: tuple[type, ...]) -> frozenset[str]:
    # Every name in the code of these classes. They cannot read an attribute by another.
    names: set[str] = set()
    for cls in classes:
        for name, member in vars(cls).items():
            names.add(name)
            for code in _code_in(member):
                names.update(code.co_names, (each for each in code.co_consts if type(each) is str))
    return frozenset(names)


def _code_in(member: object) -> Iterator[types.CodeType]:
    if isinstance(member, types.CodeType):
        yield member
        inner: Any = member.co_consts
    elif isinstance(member, types.FunctionType):
        inner = member.__code__, getattr(member, "__wrapped__", None)
    elif isinstance(member, property):
        inner = member.fget, member.fset
    else:
        inner = [member.__func__] if isinstance(member, (classmethod, staticmethod)) else []
    for each in inner:
        yield from _code_in(each)
