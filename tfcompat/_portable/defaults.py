"""Defaults and rules that have changed between releases. Every release gets today's."""

from __future__ import annotations

import functools
import inspect
from typing import Any, Callable, Iterator

from tfcompat._model_state import layer_paths
from tfcompat._platform.generations import framework
from tfcompat._platform.patching import Applied, PortablePatch, wrap_each
from tfcompat._platform.protocols import Model
from tfcompat._platform.tf import has, tf
from tfcompat._portable import optimizer_formulas, saved, slopes, watchers
from tfcompat._portable.uncovered import warn

_GATES = {"recurrent_activation": "sigmoid"}
#: For each layer, the arguments whose default has changed, with today's.
_CHANGED: dict[str, dict[str, Any]] = {
    **dict.fromkeys(("LSTM", "LSTMCell", "ConvLSTM1D", "ConvLSTM2D", "ConvLSTM3D"), _GATES),
    **{name: {**_GATES, "reset_after": True} for name in ("GRU", "GRUCell")},
}


def patches() -> Iterator[Applied]:
    """Patches on the constructors. The values become settings, and are saved with the model."""
    yield wrap_each(
        PortablePatch.TODAYS_LAYER_DEFAULTS,
        lambda target: functools.partial(_init, _CHANGED[target.owner.__name__]),
        on=[getattr(tf.keras.layers, name) for name in _CHANGED if hasattr(tf.keras.layers, name)],
    )
    yield from optimizer_formulas.default_patches(framework.optimizer_classes())
    for part in (saved, slopes, watchers):
        yield from part.patches()


def _init(defaults: dict[str, Any], init: Callable[..., None], *args: Any, **kwargs: Any) -> None:
    by_position = list(inspect.signature(init).parameters)[: len(args)]
    unset = {} if saved.is_loading() else defaults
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
