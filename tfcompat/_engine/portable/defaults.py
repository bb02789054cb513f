"""Defaults that change what a model is. They stay, and get a warning with the argument to pin."""

from __future__ import annotations

import functools
import inspect
from typing import Any, Callable, Iterator

from tfcompat._backend import layer_paths
from tfcompat._backend.patches import Applied, Patch, wrap_each
from tfcompat._backend.protocols import Model
from tfcompat._engine.portable.uncovered import warn

_GATES = {"recurrent_activation": "sigmoid"}
#: For each layer, the arguments whose default has changed, with today's.
_CHANGED: dict[str, dict[str, Any]] = {
    "LSTM": _GATES,
    "LSTMCell": _GATES,
    "ConvLSTM2D": _GATES,
    "GRU": {**_GATES, "reset_after": True},
    "GRUCell": {**_GATES, "reset_after": True},
}


def patches() -> Iterator[Applied]:
    """Patches on those layers' ``__init__``."""
    yield wrap_each(
        Patch.WARN_OF_CHANGED_DEFAULTS,
        lambda target: functools.partial(_init, target.owner.__name__),
    )


def _init(kind: str, init: Callable[..., None], *args: Any, **kwargs: Any) -> None:
    init(*args, **kwargs)
    given = {*list(inspect.signature(init).parameters)[: len(args)], *kwargs}
    pins = [f"{key}={value!r}" for key, value in _CHANGED[kind].items() if key not in given]
    if pins:
        warn(f"{kind}'s defaults differ between releases. Pass {', '.join(pins)}.")


def check(model: Model) -> None:
    """Warn of names that stand for another function in Keras 3."""
    for _, layer in layer_paths.layers(model):
        for name in ("activation", "recurrent_activation"):
            if getattr(vars(layer).get(name), "__name__", None) == "hard_sigmoid":
                warn(
                    f"hard_sigmoid has another slope in Keras 3. Pass {name}='sigmoid', or a "
                    "function of your own."
                )
