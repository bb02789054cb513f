"""Make the object that a spec describes.

Keras's own deserialisers would import modules and run bytecode. So each name is looked up here,
among the user's objects and in a few namespaces of Keras, and constructors get finished objects.
"""

from __future__ import annotations

import importlib
import inspect
from typing import Any, Callable, Mapping

from tfcompat._loading import activations, lambdas, settings
from tfcompat._loading.context import Context, NoEqual
from tfcompat._loading.description import Bytecode, Config, Function, Network, mapped
from tfcompat._platform.tf import has, tf

#: Layers that load a pickle, a graph or a function from what their settings name.
_LOADING_CODE = ("TFSMLayer", "TorchModuleWrapper", "JaxLayer", "FlaxLayer")
_HOMES = (
    *("layers", "layers.experimental", "layers.experimental.preprocessing", "initializers"),
    *("regularizers", "constraints", "optimizers.schedules", "experimental"),
)
_KERAS = ("keras", "tf_keras", "tensorflow", "")
_OF_INPUTS = ("batch_input_shape", "batch_shape")


def of_keras(name: str, homes: tuple[str, ...] = _HOMES) -> Any:
    """The public class or function of this name in the first namespace that has one."""
    for home in (
        () if name.startswith("_") or name in ("get", "serialize", "deserialize") else homes
    ):
        found = tf.keras
        for step in (*home.split("."), name):
            found = getattr(found, step, None)
        if inspect.isclass(found) or (inspect.isfunction(found) and homes is not _HOMES):
            return found
    return None


class Objects:
    """Makes the objects of one file."""

    def __init__(
        self, custom: Mapping[str, Any], context: Context, network: Callable[[Network], Any]
    ) -> None:
        self.custom, self._context, self._network = custom, context, network

    def users(self, *names: str) -> Any:
        """What the user has passed or registered under one of these names."""
        if any(name.startswith("tfcompat>") for name in names):
            importlib.import_module("tfcompat.layers")
        for name in (*names, *(each.rpartition(">")[2] for each in names)):
            if name in self.custom:
                return self.custom[name]
        # Later releases keep what a ``custom_object_scope`` holds apart from what is registered.
        utils = tf.keras.utils
        find = getattr(utils, "get_registered_object", utils.get_custom_objects().get)
        return next((each for each in map(find, names) if each is not None), None)

    def users_class(self, spec: Config) -> Any:
        """The class of a spec, unless it is one of Keras's."""
        found = self.users(*filter(None, (spec.registered_as, spec.kind)))
        return found or self._imported(spec.module, spec.kind)

    def _imported(self, module: str, name: str) -> Any:
        if not self._context.trust or module.partition(".")[0] in (*_KERAS, "builtins"):
            return None
        try:
            return getattr(importlib.import_module(module), name, None)
        except ImportError:
            return None

    def make(self, spec: Config) -> Any:
        """Raises ``NoEqual`` if it cannot be made."""
        if isinstance(spec, Network):
            return self._network(spec)
        users = self.users_class(spec)
        if users is not None:
            return self._make_users(users, spec)
        is_keras = spec.module.partition(".")[0] in _KERAS
        cls = of_keras(spec.kind, _HOMES) if is_keras else None
        if spec.kind == "Identity" and "gain" in spec.settings:  # A layer has the same name.
            cls = tf.keras.initializers.Identity
        if cls is None:
            raise NoEqual(
                f"needs the class {spec.kind}, which is no part of Keras {has.keras}; pass it in "
                "custom_objects"
            )
        if spec.kind in _LOADING_CODE and not self._context.trust:
            raise NoEqual("loads code that the file names; pass trust=True if it may")
        if spec.kind == "Lambda":
            return self._make_lambda(spec)
        return self.construct(cls, spec)

    def construct(self, cls: type, spec: Config) -> Any:
        """An instance of one of Keras's classes."""
        is_layer = issubclass(cls, tf.keras.layers.Layer)
        given = {k: v for k, v in spec.settings.items() if is_layer or k != "dtype"}
        taken, refused = settings.fitted(cls, given, is_layer)
        if refused:
            raise NoEqual(
                f"has {', '.join(refused)}, which Keras {has.keras} lacks; use a release that has "
                f"it, or pass your own {spec.kind} in custom_objects"
            )
        made = {key: self._setting(key, value) for key, value in taken.items()}
        return cls(**{key: value for key, value in made.items() if key != "dtype" or value})

    def _setting(self, key: str, value: object) -> Any:
        if key == "dtype":
            return _policy(value)
        if key == "name" and isinstance(value, str):
            return value.replace("/", "_") if has.keras3 else value
        if key.endswith("activation") and isinstance(value, str):
            return self.function(Function(value))
        if key in ("standardize", "split") and isinstance(value, str):
            return self.users(value) or value
        return mapped(self._leaf, value)

    def _leaf(self, value: object) -> Any:
        if isinstance(value, Function):
            return self.function(value)
        if isinstance(value, Bytecode):
            if not self._context.trust:
                raise NoEqual(f"holds bytecode; {lambdas.REMEDY}, or pass trust=True")
            return lambdas.revived(value, self.custom)
        return self.make(value) if isinstance(value, Config) else value

    def function(self, named: Function) -> Any:
        """An activation, or a function of the user's."""
        found = self.users(named.name) or self._imported(named.module, named.name)
        found = found or activations.named(named.name)
        if found is None:
            raise NoEqual(f"needs the function {named.name}; pass it in custom_objects")
        return found

    def _make_lambda(self, spec: Config) -> Any:
        function = lambdas.of_applications(spec.settings) or spec.settings["function"]
        if isinstance(function, (str, list, tuple)):
            function = Function(function) if isinstance(function, str) else Bytecode(*function)
        if spec.settings.get("mask") is not None:
            raise NoEqual("computes a mask; pass a layer under its name in custom_objects")
        return self.wrapping(self._leaf(function), spec)

    def wrapping(self, function: object, spec: Config) -> Any:
        """A ``Lambda`` with this function, and with the saved name and arguments."""
        own = {"name": spec.name, "arguments": spec.settings.get("arguments") or {}}
        return tf.keras.layers.Lambda(function, **{k: self._setting(k, v) for k, v in own.items()})

    def _make_users(self, cls: Any, spec: Config) -> Any:
        # Its ``from_config`` gets what the running Keras would have saved.

        def saved(each: object) -> Any:
            made = self._leaf(each)
            return tf.keras.utils.serialize_keras_object(made) if isinstance(each, Config) else made

        if not hasattr(cls, "from_config"):
            return cls if inspect.isfunction(cls) else cls(**mapped(self._leaf, spec.settings))
        config = {
            key: mapped(saved, value) for key, value in spec.settings.items() if key != "dtype"
        }
        for key in _OF_INPUTS:
            config.pop(key, None)
        if "name" in config:
            config["name"] = self._setting("name", config["name"])
        if "dtype" in spec.settings:
            dtype = spec.settings["dtype"]
            config["dtype"] = _policy(dtype) if isinstance(dtype, Config) else dtype
        return cls.from_config(config)


def _policy(saved: object) -> Any:
    # Old files give some layers the dtype of their input, which says nothing of their weights.
    name = saved.settings["name"] if isinstance(saved, Config) else saved
    if not isinstance(name, str) or "float" not in name:
        return None
    if name.startswith("mixed") and not has.keras3:
        if not has.mixed_precision:
            raise NoEqual(f"computes in {name}; use TensorFlow 2")
        home = tf.keras.mixed_precision
        return (home if has.global_policy else home.experimental).Policy(name)
    return name
