"""Find all that an optimizer holds beside its slots and scalars, and match it up with a file's."""

from __future__ import annotations

import collections
from typing import Any, Mapping, NamedTuple

from tfcompat._checkpoints.entries import is_optimizer
from tfcompat._model_state import keras_settings, layer_paths, optimizer_state, reach
from tfcompat._model_state.optimizer_state import OptimizerState
from tfcompat._platform.generations import framework
from tfcompat._platform.tf import is_variable, tf


class Extra(NamedTuple):
    """A variable, or another optimizer."""

    #: The way to it by attributes and keys. A key that stands for a weight is that weight's array.
    path: str
    #: The same with positions for all other keys, which may be new in each process.
    place: str
    value: Any


class Extras:
    """Those of one optimizer."""

    def __init__(
        self, state: OptimizerState, weights: Mapping[str, Any], outer: tuple[OptimizerState, ...]
    ) -> None:
        """``weights`` are the checkpoint's, by array. ``outer`` are the optimizers around it."""
        self.variables: list[Extra] = []
        self.optimizers: list[Extra] = []
        #: The arrays of the weights that its keys stand for, in order.
        self.keyed: list[str] = []
        #: The path of a set with a variable that nothing tells from the others in it.
        self.unordered: str | None = None
        self._arrays = _by_keys(weights)
        known = [*weights.values(), *state.accounted_for(list(weights.values()))]
        known += [
            optimizer for each in (state, *outer) for optimizer in (each.given, each.optimizer)
        ]
        self._seen = {_identity(each): each for each in known}
        self._sets: list[Extra] = []
        for name, value in state.attributes().items():
            self._visit(Extra(name, name, value))
        listed = [each for each in state.listed() if _identity(each) not in self._seen]
        self._visit(Extra("variables", "variables", listed))  # In the order of their making.
        for path, _, held in self._sets:
            members = map(_referred_to, held)
            if any(is_variable(each) and _identity(each) not in self._seen for each in members):
                self.unordered = path

    def _visit(self, found: Extra) -> None:
        value = keras_settings.unwrapped(found.value)
        if issubclass(type(value), reach.SCALARS) or _identity(value) in self._seen:
            return
        self._seen[_identity(value)] = value
        if is_optimizer(type(value)):
            self.optimizers.append(found)
        elif isinstance(value, (set, frozenset)):
            self._sets.append(found)
        elif not isinstance(value, type) and is_variable(value):
            self.variables.append(found)
        else:
            for at, (key, part) in enumerate(_parts(value)):
                path, place = self._names(key, at) if isinstance(value, Mapping) else (key, key)
                self._visit(Extra(f"{found.path}/{path}", f"{found.place}/{place}", part))

    def _names(self, key: object, position: int) -> tuple[object, object]:
        weight = _referred_to(key)
        array = self._arrays.get(id(weight) if is_variable(weight) else key)
        if array is None:
            return repr(key) if isinstance(key, (str, int, tuple)) else position, position
        self.keyed += [array] * (array not in self.keyed)
        return f"[{array}]", f"[{array}]"


def _parts(value: object) -> list[tuple[Any, Any]]:
    if isinstance(value, tf.keras.layers.Layer):
        return [(each.path, each.variable) for each in layer_paths.weights(value)]
    if keras_settings.is_frameworks(value):  # Most of these lead to a whole graph.
        return list(optimizer_state.attributes_of_holder(value).items())
    is_code = isinstance(value, type) or reach.code_of(value) or hasattr(value, "__self__")
    return [] if is_code else list(zip(*reach.held(value)))


def _identity(value: Any) -> int:
    return id(framework.tf_variable(value))


def _referred_to(value: object) -> Any:
    return value.deref() if hasattr(value, "deref") else value


def _by_keys(weights: Mapping[str, Any]) -> dict[Any, str]:
    """The array of each weight, under all keys that are used for that weight alone."""
    arrays = collections.defaultdict(set)
    for array, variable in weights.items():
        for key in optimizer_state.keys_for(variable, framework.tf_variable(variable)):
            arrays[key].add(array)
    return {key: found.pop() for key, found in arrays.items() if len(found) == 1}


def paired(own: list[Extra], saved: list[dict[str, Any]]) -> list[tuple[Extra, Any]] | None:
    """Each with its description in a file; ``None`` unless the file describes just these."""
    for way in ("path", "place"):
        described = {each[way]: each for each in saved}
        if len(own) == len(described) and {getattr(each, way) for each in own} == set(described):
            return [(each, described[getattr(each, way)]) for each in own]
    return None
