"""Weights that are made in Keras 2's ways."""

from __future__ import annotations

import importlib
from typing import Any, Callable

from tfcompat._common.checks import is_integer
from tfcompat._common.state import temporarily
from tfcompat._platform.patching import Patches, Span
from tfcompat._platform.protocols import Layer, Variable
from tfcompat._platform.tf import tf

_ADOPTS, _WEIGHT = "tfcompat_adopts", "_tfcompat_weight"
_OLD_ORDER = ("name", "shape", "dtype", "initializer", "regularizer", "trainable", "constraint")
_IDLE = ("use_resource", "synchronization", "caching_device", "experimental_autocast")


patches = Patches(Span.KERAS2, when="keras3")


def without_slash(name: object) -> Any:
    """Replace the slashes in a name, since Keras 3 keeps them for paths."""
    return name.replace("/", "_") if isinstance(name, str) else name


def adopt_for(layer: Layer) -> None:
    """Take this layer's ``tf.Variable`` attributes for weights. Keras's own layers mean none."""
    setattr(layer._tracker, _ADOPTS, True)


@patches.wrap(
    "keras.src.utils.tracking:Tracker.track",
    reason="A `tf.Variable` in an attribute of your layer is one of its weights.",
)
def _track_variables(track: Callable[..., Any], tracker: object, attr: object) -> Any:
    if isinstance(attr, tf.Variable) and getattr(tracker, _ADOPTS, False):
        if attr.shape.is_fully_defined():
            track(tracker, vars(attr)[_WEIGHT] if _WEIGHT in vars(attr) else _as_weight(attr))
    return track(tracker, attr)


def _as_weight(variable: Variable) -> Any:
    """A variable of Keras's with the same storage. The attribute stays a ``tf.Variable``."""
    state = importlib.import_module("keras.src.backend.common.global_state").GLOBAL_STATE_TRACKER
    name = without_slash(variable.name.partition(":")[0])
    with temporarily(state, stateless_scope=None), tf.init_scope():
        weight = tf.keras.Variable(
            "zeros",
            shape=(),
            dtype=variable.dtype.name,
            trainable=variable.trainable,
            autocast=False,
            name=None if name == "Variable" else name,
        )
    weight._value, weight._shape, weight._ndim = (
        variable,
        tuple(variable.shape),
        variable.shape.rank,
    )
    weight._constraint = variable.constraint
    vars(variable)[_WEIGHT] = weight
    return weight


@patches.wrap(
    "tf.keras.layers.Layer.{add_weight,add_variable}",
    "tf.keras.metrics.Metric.add_weight",
    reason="A weight's name is the first argument.",
)
def _name_comes_first(add: Callable[..., Any], owner: Any, *args: Any, **kwargs: object) -> Any:
    is_metric = isinstance(owner, tf.keras.metrics.Metric)
    if args and (isinstance(args[0], str) or (args[0] is None and args[1:])):
        kwargs.update(zip(_OLD_ORDER[:2] if is_metric else _OLD_ORDER, args))
        args, add = (), add if is_metric else type(owner).add_weight
    if is_integer(kwargs.get("shape")):
        kwargs["shape"] = (kwargs["shape"],)
    if kwargs.get("trainable", True) is None:
        del kwargs["trainable"]
    if "name" in kwargs:
        kwargs["name"] = without_slash(kwargs["name"])
    return add(owner, *args, **{k: v for k, v in kwargs.items() if k not in _IDLE})
