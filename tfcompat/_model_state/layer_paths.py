"""A model's layers and weights, under paths that are the same on every release.

``model.weights`` will not do: its order depends on the release and on what is frozen, and the
names on how many layers were made before.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Callable, Iterator, NamedTuple

from tfcompat._model_state.vocabularies import holder_of
from tfcompat._platform.generations import framework
from tfcompat._platform.libraries import is_library
from tfcompat._platform.protocols import Layer, Model
from tfcompat._platform.tf import has, is_variable, tf

_Layer = tf.keras.layers.Layer
#: Attributes in which Keras keeps counters, or lists layers and weights in an order of its own.
BOOKKEEPING = (
    *("_layers", "_functional", "_operations", "_input_", "_output_layers", "_output_coordinates"),
    *("_self_", "_unconditional_", "_trackable_", "_compiled_", "_inbound_", "_outbound_"),
    *("_nodes_", "_obj_reference", "_distributed_", "_callback_model", "_replicated_model"),
    *("_trainable_", "_non_trainable_", "_collected_", "_initial_weights", "_extra_variables"),
    *("_steps_per_execution", "_train_counter", "_test_counter", "_predict_counter", "_tracker"),
)


class Weight(NamedTuple):
    """One variable of a model."""

    path: str
    #: The class of Keras's that its layer is, or derives from.
    kind: str
    variable: Any


def layers(model: Model, into_vocabularies: bool = False) -> list[tuple[str, Any]]:
    """The model and all layers within it, each once, with its path.

    Releases differ in the layers and weights that a layer with a vocabulary is made of. Those
    count only with ``into_vocabularies``.
    """
    found: dict[int, tuple[str, Any]] = {}

    def visit(path: str, layer: Layer) -> None:
        if id(layer) not in found and not isinstance(layer, framework.metric_class()):
            found[id(layer)] = path, layer
            if into_vocabularies or not holder_of(layer):
                for name, child in _children(layer, into_vocabularies):
                    visit(f"{path}{name}/", child)

    visit("", model)
    return list(found.values())


def _children(layer: Layer, into_vocabularies: bool) -> Iterator[tuple[str, Any]]:
    is_graph = isinstance(layer, tf.keras.Model) and framework.declared_inputs(layer) is not None
    if is_graph or isinstance(layer, tf.keras.Sequential):
        # Releases put layers of their own between these, but none with weights.
        weighty = [each for each in layer.layers if weights(each, into_vocabularies)]
        yield from ((f"layers/{index}", each) for index, each in enumerate(weighty))
        yield from ((each.name, each) for each in layer.layers)
    yield from attributes(layer, lambda cls: issubclass(cls, _Layer))


def attributes(layer: Layer, wanted: Callable[[type], bool]) -> Iterator[tuple[str, Any]]:
    """The objects of the wanted classes that a layer holds, also in lists and dicts."""

    def within(path: str, value: Any) -> Iterator[tuple[str, Any]]:
        if wanted(type(value)):
            yield path, value
        elif isinstance(value, (Mapping, list, tuple)) or type(value).__name__ == "_DictWrapper":
            items = value.items() if hasattr(value, "items") else enumerate(value)
            for key, item in sorted(items, key=lambda pair: str(pair[0])):
                yield from within(f"{path}/{key}", item)

    for name in sorted(vars(layer), key=lambda name: (name.startswith("_"), name)):
        if not name.startswith(BOOKKEEPING):
            yield from within(name.lstrip("_"), vars(layer)[name])


def weights(model: Model, into_vocabularies: bool = False) -> list[Weight]:
    """The model's weights, each once. The state of metrics is none."""
    found: dict[int, Weight] = {}
    for path, layer in layers(model, into_vocabularies):
        own = _own_weights(layer) if into_vocabularies or not holder_of(layer) else []
        for name, variable in own:
            found.setdefault(id(variable), Weight(f"{path}{name}", _kind(layer), variable))
    return list(found.values())


def _own_weights(layer: Layer) -> list[tuple[str, Any]]:
    """By attribute in the user's own layers; Keras has renamed its own, but kept the order."""
    suffix = "variables" if has.keras3 else "weights"
    lists = [vars(layer).get(f"_{kind}_{suffix}", ()) for kind in ("trainable", "non_trainable")]
    named = list(attributes(layer, _is_variable_class)) if _kind(layer) == "Layer" else []
    taken = {id(variable) for _, variable in named}
    others = [v for v in (*lists[0], *lists[1]) if is_variable(v) and id(v) not in taken]
    return [*((str(index), variable) for index, variable in enumerate(others)), *named]


def _is_variable_class(cls: type) -> bool:
    return hasattr(cls, "assign_sub") and hasattr(cls, "dtype")


def _kind(layer: Layer) -> str:
    name = next(cls.__name__ for cls in type(layer).__mro__ if is_library(cls.__module__))
    return "Layer" if isinstance(layer, tf.keras.Model) else name.replace("V1", "")
