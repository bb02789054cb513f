"""Defaults and rules that have changed between releases. Every release gets today's."""

from __future__ import annotations

import inspect
from typing import Any, Callable

from tfcompat._model_state import layer_paths
from tfcompat._platform.patching import (
    Patches,
    Span,
    Target,
)
from tfcompat._platform.protocols import Model
from tfcompat._platform.tf import has, tf
from tfcompat._portable import saved
from tfcompat._portable.uncovered import warn

_GATES = {"recurrent_activation": "sigmoid"}
#: For each layer, the arguments whose default has changed, with today's.
_CHANGED: dict[str, dict[str, Any]] = {
    **dict.fromkeys(("LSTM", "LSTMCell", "ConvLSTM1D", "ConvLSTM2D", "ConvLSTM3D"), _GATES),
    **{name: {**_GATES, "reset_after": True} for name in ("GRU", "GRUCell")},
}


#: The values become settings of the layers, and are saved with the model.
patches = Patches(Span.PORTABLE)


def _layer_classes() -> list[type]:
    return [getattr(tf.keras.layers, name) for name in _CHANGED if hasattr(tf.keras.layers, name)]


@patches.wrap(
    "<LSTM, GRU, their cells and each ConvLSTM>.__init__",
    reason="Their default gates differ between releases.",
    when="not keras3",
    on=_layer_classes,
)
def _todays_layer_defaults(
    target: Target, init: Callable[..., None], *args: Any, **kwargs: Any
) -> None:
    by_position = list(inspect.signature(init).parameters)[: len(args)]
    unset = {} if saved.is_loading() else _CHANGED[target.owner.__name__]
    init(*args, **{**{k: v for k, v in unset.items() if k not in by_position}, **kwargs})


def check(model: Model) -> None:
    """Warn of Keras 2's ``hard_sigmoid``, which only a loaded or an earlier layer still has."""
    for _, layer in () if has.keras3 else layer_paths.layers(model):
        for name in ("activation", "recurrent_activation"):
            if getattr(vars(layer).get(name), "__name__", None) == "hard_sigmoid":
                warn(
                    "Keras 3 gives a saved hard_sigmoid another slope. Open the model with "
                    "tfcompat.load_model, which keeps it."
                )
