"""Weights that are made in Keras 2's ways."""

from __future__ import annotations

from typing import Any, Callable, List

from tfcompat._common.checks import is_integer
from tfcompat._keras2.ends import Fallback
from tfcompat._platform.patching import Patches, Span
from tfcompat._platform.tf import tf

_OLD_ORDER = ("name", "shape", "dtype", "initializer", "regularizer", "trainable", "constraint")
_IDLE = ("use_resource", "synchronization", "caching_device", "experimental_autocast")


patches = Patches(Span.KERAS2, when="keras3")


def without_slash(name: object) -> Any:
    """Replace the slashes in a name, since Keras 3 keeps them for paths."""
    return name.replace("/", "_") if isinstance(name, str) else name


@patches.wrap(
    "tf.keras.layers.Layer.{add_weight,add_variable}",
    "tf.keras.metrics.Metric.add_weight",
    reason="A weight's name is the first argument.",
)
def _name_comes_first(add: Callable[..., Any], owner: Any, *args: Any, **kwargs: object) -> Any:
    is_metric = isinstance(owner, tf.keras.metrics.Metric)
    if args and (isinstance(args[0], str) or (args[0] is None and args[1:])):
        kwargs.update(zip(_OLD_ORDER[:2] if is_metric else _OLD_ORDER, args))
        args, add = (), add if is_metric else type(owner).add_weight
    if is_integer(kwargs.get("shape")):
        kwargs["shape"] = (kwargs["shape"],)
    if kwargs.get("trainable", True) is None:
        del kwargs["trainable"]
    if "name" in kwargs:
        kwargs["name"] = without_slash(kwargs["name"])
    return add(owner, *args, **{k: v for k, v in kwargs.items() if k not in _IDLE})


class _Weights(List[Any]):
    """A copy of a layer's own weights. What is appended to it becomes a weight of the layer."""

    def __init__(self, layer: Any, weights: list[Any]) -> None:
        super().__init__(weights)
        self._track = layer._tracker.track

    def append(self, variable: object) -> None:
        self._track(variable)


@patches.add(
    "tf.keras.layers.Layer._trainable_weights",
    reason="Old layers read this list, and append their variables to it.",
    descriptor=Fallback,
)
def _own_trainable(layer: Any) -> _Weights:
    return _Weights(layer, layer._trainable_variables)


@patches.add(
    "tf.keras.layers.Layer._non_trainable_weights", reason="The same.", descriptor=Fallback
)
def _own_untrained(layer: Any) -> _Weights:
    return _Weights(layer, layer._non_trainable_variables)
