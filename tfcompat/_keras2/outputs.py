"""Pair a model's outputs with their targets, weights, losses and metrics, as Keras 2 did."""

from __future__ import annotations

import collections
from collections.abc import Mapping
from typing import Any, Iterator, NamedTuple

from tfcompat._errors import InputError
from tfcompat._platform.by_name import Places
from tfcompat._platform.meanings.scores import as_column
from tfcompat._platform.protocols import Model, Tensor
from tfcompat._platform.tf import tf

_NESTS = (Mapping, list, tuple)


class Output(NamedTuple):
    """One output, with what belongs to it in a batch."""

    y: Any
    y_pred: Any
    weight: Any


class Outputs:
    """The outputs of one call of a model. ``layer_names`` are those of its last layers."""

    def __init__(self, y_pred: object, layer_names: list[str] | None) -> None:
        self._y_pred, self._tensors = y_pred, tf.keras.tree.flatten(y_pred)
        is_named = layer_names and len(layer_names) == len(self._tensors)
        self.names = layer_names if layer_names and is_named else names_in(y_pred, "output")
        self._places = Places.of(y_pred, self.names)

    def each(self, given: object, argument: str) -> list[Any]:
        """The value for each output, or ``None``: by name, by position, or one for all."""
        count = len(self._tensors)
        if self._places and isinstance(given, Mapping):
            return self._places.values_in(given, argument)
        if not isinstance(given, (list, tuple)):
            return list(_spread(self._y_pred, given))
        if self._places is None and len(given) == len(_items(self._y_pred)):
            return list(_spread(self._y_pred, given))
        if len(given) > count > 1:
            raise InputError(
                f"{argument} has {len(given)} values, but the outputs are {self.names}."
            )
        return [*given, *[None] * count][:count]

    def in_batch(self, y: object, sample_weight: object) -> list[Output]:
        """Give each output its target and its weights, in the ranks and dtypes that it expects."""
        targets, weights = self.each(y, "y"), self.each(sample_weight, "sample_weight")
        return [
            Output(_fitted(target, y_pred), y_pred, _fitted(weight, y_pred))
            for target, y_pred, weight in zip(targets, self._tensors, weights)
        ]


def _spread(outputs: Any, given: Any) -> Iterator[Any]:
    if not isinstance(outputs, _NESTS):
        yield given
        return
    items = _items(outputs)
    for at, (key, inner) in enumerate(items):
        if isinstance(given, Mapping):
            yield from _spread(inner, given.get(key))
        elif isinstance(given, (list, tuple)) and len(given) == len(items):
            yield from _spread(inner, given[at])
        else:
            yield from _spread(inner, given)


def _items(nested: Any) -> list[tuple[Any, Any]]:
    if isinstance(nested, collections.OrderedDict):  # Keras 3 flattens it in its own order.
        return list(nested.items())
    if isinstance(nested, Mapping):
        return [(key, nested[key]) for key in sorted(nested)]
    return list(enumerate(nested))


def _fitted(value: Any, y_pred: Tensor) -> Any:
    if value is None or isinstance(value, Mapping):
        return value
    value = value if tf.is_tensor(value) else tf.keras.ops.convert_to_tensor(value)
    if value.dtype.is_floating and tf.as_dtype(y_pred.dtype).size >= tf.float32.size:
        value = tf.cast(value, y_pred.dtype) if tf.as_dtype(y_pred.dtype).is_floating else value
    return as_column(value, y_pred)


def names_in(tensors: object, kind: str) -> list[str]:
    """Name tensors that no layer names: by their keys, or else as ``output_1`` and so on."""

    def paths(value: object) -> list[list[Any]]:
        if not isinstance(value, _NESTS):
            return [[]]
        return [[key, *path] for key, inner in _items(value) for path in paths(inner)]

    names = []
    for path in paths(tensors):
        steps = [step + 1 if isinstance(step, int) else step for step in path] or [1]
        names.append("_".join(map(str, [kind] * isinstance(steps[0], int) + steps)))
    return names


def layer_names_of(model: Model) -> list[str] | None:
    """The names of the layers that give its outputs. A layer's second output gets a number."""
    graph = getattr(model, "_functional", None) or model
    if not isinstance(graph, tf.keras.Function):
        return None
    seen: collections.Counter[str] = collections.Counter()
    names = []
    for name in graph.output_names:
        names.append(f"{name}_{seen[name]}" if seen[name] else name)
        seen[name] += 1
    return names
