"""Bring back the methods and functions that were removed."""

from __future__ import annotations

import importlib
from typing import Any

from tfcompat._behave_as.meanings.private import tf, v1
from tfcompat._platform.patching import Classes, Patches, Span, Target

patches = Patches(Span.BEHAVE_AS)


@patches.add("tf.keras.Sequential.predict_proba", undoes="predict-classes")
def _predict_proba(model: Any, x: object, batch_size: int = 32, verbose: int = 0) -> Any:
    return model.predict(x, batch_size, verbose)


@patches.add("tf.keras.Sequential.predict_classes", undoes="predict-classes")
def _predict_classes(model: Any, x: object, batch_size: int = 32, verbose: int = 0) -> Any:
    scores = model.predict(x, batch_size, verbose)
    return scores.argmax(-1) if scores.shape[-1] > 1 else (scores > 0.5).astype("int32")


@patches.add("tf.keras.layers.Layer.apply", undoes="layer-methods")
def _apply(layer: Any, inputs: object, *args: object, **kwargs: object) -> Any:
    return layer(inputs, *args, **kwargs)


@patches.add("tf.keras.layers.Layer.get_losses_for", undoes="layer-methods")
def _get_losses_for(layer: Any, inputs: object) -> list[Any]:
    return layer.losses


@patches.add("tf.keras.layers.Layer.get_updates_for", undoes="layer-methods")
def _get_updates_for(layer: Any, inputs: object) -> list[Any]:
    return layer.updates


@patches.add(
    "<each strategy>.experimental_run_v2",
    on=lambda: [tf.distribute.Strategy, v1.distribute.Strategy],
    undoes="strategy-run",
)
def _experimental_run_v2(strategy: Any, *args: object, **kwargs: object) -> Any:
    return strategy.run(*args, **kwargs)


def experimental_list_devices() -> list[str]:
    """List the full names of the devices."""
    return importlib.import_module("tensorflow.python.eager.context").context().devices()


@patches.replace(
    "tensorflow.python.framework.ops:_EagerTensorBase.{__float__,__int__}",
    "tensorflow.python.ops.resource_variable_ops:ResourceVariable.{__float__,__int__}",
    classes=Classes.DEFINING_BASE,
    undoes="numbers-of-one-element",
    when="scalars_need_no_axes",
)
def _convert_the_only_element(target: Target, tensor: Any) -> object:
    values = tensor.numpy()
    only = values.reshape(()) if getattr(values, "size", 0) == 1 else values
    return float(only) if target.name == "__float__" else int(only)
