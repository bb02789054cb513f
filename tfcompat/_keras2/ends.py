"""The inputs, the outputs and the shapes that layers and models told of."""

from __future__ import annotations

from typing import Any, Callable

from tfcompat._common.state import PerThread
from tfcompat._platform.patching import Patches, Span
from tfcompat._platform.protocols import Layer, Model
from tfcompat._platform.tf import nest, tf

_is_rebuilding = PerThread(False)


class Fallback:
    """A property that gives way to an attribute which your own class sets."""

    def __init__(self, get: Callable[[Any], Any]) -> None:
        self._get = get

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else self._get(instance)


patches = Patches(Span.KERAS2, when="keras3")


@patches.wrap(
    "tf.keras.Sequential._maybe_rebuild",
    reason="A `Sequential` must not take its shape from an earlier call of its first layer.",
)
def _ignore_added_shapes(rebuild: Callable[[Any], None], model: Model) -> None:
    with _is_rebuilding.set_to(True):
        rebuild(model)


@patches.add(
    "tf.keras.Sequential.input",
    reason="A `Sequential` has it before it is called.",
    descriptor=property,
)
def _input_of_sequential(model: Model) -> Any:
    return _graph_of(model).input


@patches.add(
    "tf.keras.Sequential.output",
    reason="A `Sequential` has it before it is called.",
    descriptor=property,
)
def _output_of_sequential(model: Model) -> Any:
    return _graph_of(model).output


def _graph_of(model: Model) -> Any:
    return model._functional or super(tf.keras.Sequential, model)


@patches.add(
    "tf.keras.layers.Layer.input_shape", reason="Layers tell their shapes.", descriptor=Fallback
)
def _input_shape(layer: Layer) -> Any:
    return _shapes(layer, "input")


@patches.add(
    "tf.keras.layers.Layer.output_shape", reason="Layers tell their shapes.", descriptor=Fallback
)
def _output_shape(layer: Layer) -> Any:
    return _shapes(layer, "output")


def _shapes(layer: Layer, end: str) -> Any:
    if _is_rebuilding.get() or not layer._inbound_nodes:
        raise AttributeError(f"{end}_shape")
    return nest.map_structure(lambda tensor: tensor.shape, getattr(layer, end))


@patches.add(
    "tf.keras.layers.Layer.get_input_at", reason="A shared layer tells each call's inputs."
)
def _get_input_at(layer: Layer, node_index: int) -> Any:
    return _end_at(layer, "input", node_index)


@patches.add("tf.keras.layers.Layer.get_output_at", reason="It tells each call's outputs too.")
def _get_output_at(layer: Layer, node_index: int) -> Any:
    return _end_at(layer, "output", node_index)


def _end_at(layer: Layer, end: str, node_index: int) -> Any:
    calls = [getattr(node, f"{end}_tensors") for node in layer._inbound_nodes]
    if isinstance(layer, tf.keras.Model) and hasattr(layer, f"{end}s"):
        calls.insert(0, getattr(layer, f"{end}s"))  # Its own graph counted as the first.
    return calls[node_index] if calls[node_index][1:] else calls[node_index][0]
