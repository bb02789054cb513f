"""Keras's callbacks that remember earlier epochs."""

from __future__ import annotations

from typing import Any

from tfcompat._checkpoints.archive import Archive, Contents
from tfcompat._platform import internals
from tfcompat._platform.protocols import Callback
from tfcompat._platform.tf import tf

_keras = tf.keras.callbacks
_MONITORS = (_keras.EarlyStopping, _keras.ReduceLROnPlateau, _keras.ModelCheckpoint)
#: The attributes in which they do.
_MEMORY = ("best", "best_epoch", "wait", "cooldown_counter", "stopped_epoch")


def save(callbacks: list[Callback], contents: Contents) -> list[dict[str, Any]]:
    """Describe what they remember, and add its arrays."""

    def described(callback: Callback) -> dict[str, Any]:
        numbers = {name: vars(callback).get(name) for name in _MEMORY}
        best = vars(callback).get("best_weights") or ()
        return {
            "class": _class_of(callback),
            "numbers": {k: contents.add("fit", n) for k, n in numbers.items() if n is not None},
            "best_weights": [contents.add("fit", weight) for weight in best],
        }

    return list(map(described, _among(callbacks)))


class Restored:
    """Making it gives the callbacks their memory back."""

    def __init__(self, callbacks: list[Callback], file: Archive) -> None:
        self._states = []
        described = (file.manifest.get("fit") or {}).get("callbacks", ())
        for callback, saved in zip(_among(callbacks), described):
            if saved["class"] == _class_of(callback):
                state = {name: file[array].item() for name, array in saved["numbers"].items()}
                if saved["best_weights"]:
                    state["best_weights"] = [file[array] for array in saved["best_weights"]]
                vars(callback).update(state)
                self._states.append((callback, state))

    def before_epoch_end(self) -> None:
        """Give the callbacks their memory once more.

        Keras 3 chooses a callback's direction at the first epoch's end, and forgets its best.
        """
        while self._states:
            callback, state = self._states.pop()
            if getattr(callback, "monitor_op", True) is None:
                internals.choose_direction(callback)
                vars(callback).update(state)


def stopped_early(callbacks: list[Callback], epoch: int) -> bool:
    """Whether an ``EarlyStopping`` has stopped the training after this epoch."""
    return any(
        each.stopped_epoch == epoch and (epoch > 0 or each.wait >= max(1, each.patience))
        for each in _among(callbacks)
        if isinstance(each, _keras.EarlyStopping)
    )


def _among(callbacks: list[Callback]) -> list[Any]:
    return [callback for callback in callbacks if isinstance(callback, _MONITORS)]


def _class_of(callback: Callback) -> str:
    return next(cls.__name__ for cls in _MONITORS if isinstance(callback, cls))
