"""The inputs, the outputs and the shapes that layers and models told of."""

from __future__ import annotations

from typing import Any, Callable, Iterator

from tfcompat._common.state import PerThread
from tfcompat._platform.patching import Applied, Keras2Patch, provide_each, wrap
from tfcompat._platform.tf import nest, tf

_is_rebuilding = PerThread(False)


class Fallback:
    """A property that gives way to an attribute which your own class sets."""

    def __init__(self, get: Callable[[Any], Any]) -> None:
        self._get = get

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else self._get(instance)


def patches() -> Iterator[Applied]:
    """Additions to layers and to ``Sequential``."""
    yield provide_each(Keras2Patch.ENDS_OF_SEQUENTIAL, _end_of_sequential)
    yield provide_each(Keras2Patch.SHAPES_OF_LAYERS, _shape)
    yield provide_each(Keras2Patch.ENDS_BY_CALL, _end_at)
    yield wrap(Keras2Patch.IGNORE_ADDED_SHAPES, _rebuild)


def _end_of_sequential(name: str) -> property:
    def get(model: Any) -> Any:
        return getattr(model._functional or super(tf.keras.Sequential, model), name)

    return property(get)


def _shape(name: str) -> Fallback:
    def get(layer: Any) -> Any:
        if _is_rebuilding.get() or not layer._inbound_nodes:
            raise AttributeError(name)
        tensors = getattr(layer, name.partition("_")[0])
        return nest.map_structure(lambda tensor: tensor.shape, tensors)

    return Fallback(get)


def _end_at(name: str) -> Callable[[Any, int], Any]:
    end = name.split("_")[1]

    def get(layer: Any, node_index: int) -> Any:
        calls = [getattr(node, f"{end}_tensors") for node in layer._inbound_nodes]
        if isinstance(layer, tf.keras.Model) and hasattr(layer, f"{end}s"):
            calls.insert(0, getattr(layer, f"{end}s"))  # Its own graph counted as the first.
        return calls[node_index] if calls[node_index][1:] else calls[node_index][0]

    return get


def _rebuild(rebuild: Callable[[Any], None], model: Any) -> None:
    with _is_rebuilding.set_to(True):
        rebuild(model)
