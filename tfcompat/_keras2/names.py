"""The names that inputs and models got by default, and those of the user's objects in a scope."""

from __future__ import annotations

import importlib
from typing import Any, Callable

from tfcompat._common.state import PerThread, temporarily
from tfcompat._platform.internals import scoped_objects
from tfcompat._platform.patching import Patches, Span
from tfcompat._platform.protocols import Layer, Model

#: The first layer of the ``Sequential`` that is making its input, or its graph.
_first: PerThread[Any] = PerThread(None)


patches = Patches(Span.KERAS2, when="keras3")


def _numbered(stem: str) -> str:
    return importlib.import_module("keras.src.utils.naming").auto_name(stem)


def for_input() -> str:
    """``input_1`` and so on; in a ``Sequential``, a name after that of the first layer."""
    if _first.get() is not None:
        return f"{_first.get().name}_input"
    name = _numbered("input")
    return _numbered("input") if name == "input" else name


@patches.wrap(
    "tf.keras.Sequential.{add,build}",
    reason="A `Sequential` names its input after its first layer.",
    order=1,
)
def _note_first_layer(method: Callable[..., Any], model: Model, *args: Any, **kwargs: Any) -> Any:
    with _first.set_to([*model._layers, *args, kwargs.get("layer")][0]):
        return method(model, *args, **kwargs)


@patches.wrap(
    "tf.keras.layers.Layer._maybe_build", reason="The inputs that a layer makes are its own."
)
def _forget_first_layer(build: Callable[..., None], layer: Layer, call_spec: object) -> None:
    with _first.set_to(None):
        build(layer, call_spec)


@patches.wrap(
    "keras.src.models.functional:Functional.__init__",
    reason="Functional models are called `model`, `model_1` and so on.",
)
def _model_name(init: Callable[..., None], model: Model, *args: object, **kwargs: object) -> None:
    is_plain = type(model).__name__ == "Functional" and _first.get() is None
    if is_plain and not args[2:] and kwargs.get("name") is None:
        kwargs["name"] = _numbered("model")
    init(model, *args, **kwargs)


@patches.wrap(
    "tf.keras.utils.CustomObjectScope.__enter__",
    reason="A scope would hide the names of the scope around it.",
)
def _nested_scope(enter: Callable[[Any], Any], scope: Any) -> Any:
    with temporarily(scope, custom_objects={**scoped_objects(), **scope.custom_objects}):
        return enter(scope)
