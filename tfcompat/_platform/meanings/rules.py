"""The groups of rules, and the Keras that a rule is to follow."""

from __future__ import annotations

import functools
import inspect
import types
from typing import Any, Callable

from tfcompat._platform.autograph import unconverted
from tfcompat._platform.capabilities import Capabilities, capabilities_of
from tfcompat._platform.patching import Classes, Patches, Span
from tfcompat._platform.protocols import Layer, Model
from tfcompat._platform.tf import has

KERAS_2 = "2.15"
#: A layer's attribute and setting that holds the version of the Keras that it computes as.
AS_KERAS = "as_keras"

patches = Patches(Span.MEANINGS)
#: Only stand-ins have these. For all layers, ``recurrent_masks`` does what is needed.
of_saved_layers = Patches(Span.SAVED)


@functools.lru_cache(maxsize=None)
def of_keras(version: str) -> Capabilities:
    """The capabilities of that Keras, as if it ran on this TensorFlow."""
    return capabilities_of(has.tensorflow, version)


def wanted(layer: Layer) -> Capabilities:
    """The capabilities of the Keras that a layer is to compute as."""
    return of_keras(vars(layer).get(AS_KERAS, KERAS_2))


def named(method: Callable[..., Any], *args: object, **kwargs: object) -> dict[str, Any]:
    """The arguments of a method's call by their names, without the layer."""
    _, *names = inspect.signature(method).parameters
    return {**dict(zip(names, args)), **kwargs}


def give(owner: object, name: str, rule: Callable[..., Any]) -> None:
    """Put a rule around a method of one object, which stays of its class and is saved as before."""

    @unconverted
    @functools.wraps(getattr(type(owner), name))
    def method(self: object, *args: object, **kwargs: object) -> Any:
        return rule(getattr(type(self), name), self, *args, **kwargs)

    vars(method)["__signature__"] = inspect.signature(method)  # Keras does not follow ``wraps``.
    vars(owner)[name] = types.MethodType(method, owner)


def noted_in(config: dict[str, Any], version: str) -> dict[str, Any]:
    """Note the version in a model's config, where Keras's own loaders pass over it."""
    first = next(iter(config.get("layers") or ()), None)
    if isinstance(first, dict) and "class_name" in first:
        first[AS_KERAS] = version
    return config


@patches.wrap(
    "tf.keras.Model.get_config",
    reason="`load_model` would give the saved layers the meanings of the release that saved them.",
    classes=Classes.LIBRARY_SUBCLASSES,
)
def _note_meanings(get_config: Callable[..., Any], model: Model) -> Any:
    return noted_in(get_config(model), KERAS_2)
