"""Have Keras 3 take a ``tf.Variable`` in the user's layer for a weight, as Keras 2 does."""

from __future__ import annotations

import importlib
from typing import Any, Callable

from tfcompat._common.state import temporarily
from tfcompat._platform.libraries import is_library
from tfcompat._platform.patching import Patches, Span
from tfcompat._platform.protocols import Variable
from tfcompat._platform.tf import tf

_OWNER, _WEIGHT = "tfcompat_owner", "_tfcompat_weight"

patches = Patches(Span.OWN_VARIABLES, when="keras3")


@patches.wrap(
    "tf.keras.layers.Layer._initialize_tracker",
    reason="Keras's own layers hold variables that are no weights.",
)
def _note_users_layer(initialize: Callable[..., None], layer: Any) -> None:
    initialize(layer)
    if isinstance(layer, tf.keras.Model) or not is_library(type(layer).__module__):
        setattr(layer._tracker, _OWNER, layer)


@patches.wrap(
    "keras.src.utils.tracking:Tracker.track",
    reason="A `tf.Variable` in an attribute of your layer is one of its weights.",
)
def _track_variables(track: Callable[..., Any], tracker: object, attr: object) -> Any:
    owner = getattr(tracker, _OWNER, None)
    if isinstance(attr, tf.Variable) and owner is not None and attr.shape.is_fully_defined():
        weight = track(tracker, weight_of(attr) if _WEIGHT in vars(attr) else _as_weight(attr))
        if not getattr(owner, "trainable", True):  # It was frozen before it made the variable.
            weight.trainable = False
    return track(tracker, attr)


def weight_of(held: Any) -> Any:
    """The weight that stands for a ``tf.Variable``. Anything else comes back as it is."""
    return getattr(held, _WEIGHT, held)


def _as_weight(variable: Variable) -> Any:
    """A variable of Keras's with the same storage. The attribute stays a ``tf.Variable``."""
    state = importlib.import_module("keras.src.backend.common.global_state").GLOBAL_STATE_TRACKER
    name = variable.name.partition(":")[0].replace("/", "_")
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
