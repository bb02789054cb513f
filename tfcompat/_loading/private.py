"""What loading a saved model needs of a layer, and that Keras keeps private."""

from __future__ import annotations

import importlib
from typing import Any

from tfcompat._model_state.layer_paths import BOOKKEEPING
from tfcompat._platform.protocols import Layer, Model
from tfcompat._platform.tf import has, is_variable, tf

KERAS_OPS = "keras.src.ops"
_OP_MODULES = ("numpy", "nn", "math", "core", "image", "linalg")


def own_variables(layer: Layer) -> list[Any]:
    """Those of no inner layer, in the order of a ``.keras`` file."""
    suffix = "variables" if has.keras3 else "weights"
    lists = [vars(layer).get(f"_{kind}_{suffix}", ()) for kind in ("trainable", "non_trainable")]
    return [each for each in (*lists[0], *lists[1]) if is_variable(each)]


def attributes(layer: Layer) -> dict[str, Any]:
    """All that a layer holds but Keras's bookkeeping, by names without leading underscores."""
    held = vars(layer).items()
    return {name.lstrip("_"): value for name, value in held if not name.startswith(BOOKKEEPING)}


def rename(layer: Layer, name: str) -> None:
    """Give a layer its name, where its own config did not."""
    setattr(layer, "name" if has.keras3 else "_name", name)


def has_recorded_masks(layer: Any) -> bool:
    """Whether Keras 3 has made a mask an argument of each of a layer's calls."""
    nodes = layer._inbound_nodes if has.keras3 else ()
    return bool(nodes) and all(each.arguments.kwargs.get("mask") is not None for each in nodes)


def keep_input_shape(sequential: Any) -> None:
    """Give the first layer the input's shape, where the saved model would else lose it."""
    if sequential.built and sequential.layers and not has.sequential_saves_input:
        sequential.layers[0]._batch_input_shape = sequential.input_shape


def keras_op(module: str, kind: str) -> type | None:
    """The class behind a function of ``keras.ops``, if this Keras has it."""
    homes = [f"{KERAS_OPS}.{name}" for name in _OP_MODULES if has.keras3]
    for home in homes if module == KERAS_OPS else set(homes) & {module}:
        found = getattr(importlib.import_module(home), kind, None)
        if isinstance(found, type) and issubclass(found, tf.keras.Operation):
            return found
    return None


def is_keras_op(module: str) -> bool:
    """Whether a saved module is that of such a class."""
    return module.startswith(KERAS_OPS)


def adopt_variables(layer: Layer, variables: list[Any]) -> None:
    """Make TensorFlow's variables the weights of a layer."""
    if has.keras3:
        for variable in variables:
            own = {"shape": tuple(variable.shape), "dtype": variable.dtype.name}
            weight = layer.add_weight(**own, initializer="zeros", trainable=variable.trainable)
            weight._value = variable
    else:
        layer.adopted = variables


def make_slots_for_fit(model: Model) -> None:
    """An optimizer without ``apply_gradients`` makes its slots with ``fit``'s function."""
    if not hasattr(model.optimizer, "apply_gradients"):
        model._make_train_function()
