"""Subclasses of Keras's layers that compute as another Keras does, and say so when saved."""

from __future__ import annotations

import functools
import inspect
from typing import Any, Callable

from tfcompat._platform.autograph import unconverted
from tfcompat._platform.libraries import is_library
from tfcompat._platform.meanings import rules, training
from tfcompat._platform.meanings.rules import AS_KERAS
from tfcompat._platform.patching import Patch
from tfcompat._platform.protocols import Layer
from tfcompat._platform.tf import has, tf

#: Saved models name a stand-in by this and the name of Keras's class, so it must stay.
PREFIX = "as_saved_by_tfcompat>"
_Layer = tf.keras.layers.Layer


@functools.lru_cache(maxsize=None)
def _rules_for(cls: type) -> list[tuple[str, Patch]]:
    """Each rule that covers the class, with the name of its method."""
    declared = (*rules.patches.declared, *rules.of_saved_layers.declared)
    kinds = {each.__name__ for each in cls.__mro__ if is_library(each.__module__)}
    return [
        (method, rule)
        for rule in declared
        if rule.function.__module__ != training.__name__  # A loaded layer needs none of these.
        for *_, kind, method in (target.split(".") for target in rule.targets)
        if rule.conditions
        and method != "__init__"  # A loaded layer has the settings of its file.
        and (kind in kinds or issubclass(cls, getattr(tf.keras.layers, kind, ())))
    ]


def differences(layer: Layer, version: str, running: str = has.keras) -> set[str]:
    """The capabilities by which the layer could compute something else in that Keras."""
    theirs, ours = rules.of_keras(version), rules.of_keras(running)
    names = {name for _, rule in _rules_for(type(layer)) for name in rule.conditions}
    if getattr(layer, "activity_regularizer", None) is None:
        names.discard("activity_by_rows")
    return {name for name in names if getattr(theirs, name) != getattr(ours, name)}


def adopt(layer: Layer, version: str) -> None:
    """Make a layer of Keras's own, or of the user's, compute as in that Keras."""
    object.__setattr__(layer, "__class__", _stand_in(type(layer)))
    _settle(layer, version)


def release(layer: Layer) -> None:
    """Make a stand-in an ordinary layer again."""
    object.__setattr__(layer, "__class__", type(layer).__base__)
    del vars(layer)[AS_KERAS]


def _settle(layer: Any, version: str) -> None:
    vars(layer)[AS_KERAS] = version
    if "compute_mask" in vars(type(layer)):
        layer.supports_masking = True
    if isinstance(layer, tf.keras.layers.Bidirectional):  # They would warn that the mask is lost.
        layer.forward_layer.supports_masking = layer.backward_layer.supports_masking = True


def _method(base: type, name: str, inner: Any, rule: Patch) -> Callable[..., Any]:
    def inherited(*args: object, **kwargs: object) -> Any:
        return getattr(base, name)(*args, **kwargs)  # Patches on the base come and go.

    original = inner or _like(inherited, getattr(base, name))

    @unconverted
    def method(*args: object, **kwargs: object) -> Any:
        return rule.function(*[original] * (rule.verb == "wrap"), *args, **kwargs)

    return _like(method, original)


def _like(function: Any, original: Callable[..., Any]) -> Any:
    function.__name__, function.__signature__ = original.__name__, inspect.signature(original)
    return function


@functools.lru_cache(maxsize=None)
def _stand_in(base: Any) -> Any:
    members: dict[str, Any] = {"__module__": base.__module__}
    for name, rule in _rules_for(base):
        members[name] = _method(base, name, members.get(name), rule)
    if getattr(tf.keras.layers, base.__name__, None) is not base:  # Only its own class is saved.
        return type(base.__name__, (base,), members)

    def get_config(layer: Layer) -> dict[str, Any]:
        return {**base.get_config(layer), AS_KERAS: vars(layer)[AS_KERAS]}

    def from_config(_: type, config: dict[str, Any]) -> Layer:
        layer = base.from_config({key: config[key] for key in config if key != AS_KERAS})
        adopt(layer, config[AS_KERAS])
        return layer

    members.update(__module__=__name__, get_config=get_config, from_config=classmethod(from_config))
    bases: tuple[Any, ...] = (base,)
    cls = type(base.__name__, bases, members)
    if hasattr(tf.keras.utils, "register_keras_serializable"):
        tf.keras.utils.register_keras_serializable(PREFIX[:-1])(cls)
    return cls


def register() -> None:
    """Let Keras's own loader find the stand-ins."""
    for name in dir(tf.keras.layers):
        if _Layer in getattr(getattr(tf.keras.layers, name), "__mro__", ()):
            _stand_in(getattr(tf.keras.layers, name))
