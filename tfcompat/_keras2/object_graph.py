"""A Keras 3 model as the graph of objects that Keras 2 wrote into a TensorFlow checkpoint."""

from __future__ import annotations

from typing import Any, Dict

from tfcompat._model_state.vocabularies import holder_of
from tfcompat._platform.protocols import Layer, Model
from tfcompat._platform.tf import is_variable, tf

#: Keras 3's own lists of a layer's parts.
_LISTS = ("_layers", "_trainable_variables", "_non_trainable_variables", "_losses")


class Node(Dict[str, Any]):
    """A layer's parts by name: weights, optimizers, other nodes, and lists and dicts of those."""

    def __init__(self, layer: Layer) -> None:
        super().__init__()
        self.layer = layer
        #: The nodes of a functional or sequential model's layers, which are known by number.
        self.numbered: list[Node] = []


def numbered_layers(model: Layer) -> list[Any]:
    """The layers of a functional or sequential model that had weights in Keras 2."""
    if not isinstance(model, (tf.keras.Sequential, tf.keras.Function)):
        return []
    return [each for each in model.layers if any(map(_had_weights, each._flatten_layers()))]


def _had_weights(layer: Layer) -> bool:
    if holder_of(layer) is None:
        return bool(layer._trainable_variables or layer._non_trainable_variables or layer._metrics)
    given = getattr(layer, "_has_input_vocabulary", getattr(layer, "summary", None) is None)
    return not given or getattr(layer, "output_mode", None) == "tf_idf"


def graph_of(model: Model) -> Node:
    """The model's node."""
    weights = {id(each.value): each for each in model.weights}
    made: dict[int, Node] = {}

    def part(value: Any) -> Any:
        if is_variable(value):
            return weights.get(id(value if isinstance(value, tf.Variable) else value.value))
        if isinstance(value, tf.keras.optimizers.Optimizer):
            return value
        if isinstance(value, tf.keras.layers.Layer):
            return node(value) if value.weights else None
        if isinstance(value, dict):
            found = {key: part(each) for key, each in value.items() if isinstance(key, str)}
            return {key: each for key, each in found.items() if each is not None} or None
        items = list(map(part, value)) if isinstance(value, (list, tuple)) else []
        return items if any(each is not None for each in items) else None

    def node(layer: Layer) -> Node:
        if id(layer) not in made:
            made[id(layer)] = new = Node(layer)
            new.numbered = list(map(node, numbered_layers(layer)))
            new.update(part(_attributes(layer)) or {})
            held = set(map(id, _leaves(list(new.values()))))
            for at, weight in enumerate(
                layer._trainable_variables + layer._non_trainable_variables
            ):
                if id(weight) not in held:
                    is_named = weight.name not in new and not weight.name.startswith("variable")
                    new[weight.name if is_named else f"weight-{at}"] = weight
        return made[id(layer)]

    return node(model)


def _attributes(layer: Layer) -> dict[str, Any]:
    if isinstance(layer, (tf.keras.Sequential, tf.keras.Function)):
        is_optimizer = tf.keras.optimizers.Optimizer.__instancecheck__
        return {name: value for name, value in vars(layer).items() if is_optimizer(value)}
    named = {
        name.lstrip("_") if is_variable(value) else name: value
        for name, value in vars(layer).items()
        if name not in _LISTS and not name.startswith("_self_")
    }
    if isinstance(layer, (tf.keras.layers.DepthwiseConv1D, tf.keras.layers.DepthwiseConv2D)):
        named["depthwise_kernel"] = named.get("kernel")
    return named


def _leaves(value: Any) -> list[Any]:
    """Without those of the layers within."""
    if isinstance(value, Node) or not isinstance(value, (dict, list)):
        return [value]
    inner = value.values() if isinstance(value, dict) else value
    return [leaf for each in inner for leaf in _leaves(each)]
