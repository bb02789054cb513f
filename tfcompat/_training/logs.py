"""Logs under today's names, readable by the older ones too."""

from __future__ import annotations

import re
from typing import Any, Dict

from tfcompat._platform.generations import framework
from tfcompat._platform.protocols import Model
from tfcompat._platform.tf import as_python_number

_ACCURACY = re.compile(r"(?<![^_])acc(uracy)?(?![^_])")
_LEARNING_RATE = {"lr": "learning_rate", "learning_rate": "lr"}


def other_spelling(name: object) -> Any:
    """``val_acc`` for ``val_accuracy``, ``lr`` for ``learning_rate``, and the reverse."""
    if not isinstance(name, str):
        return name
    swapped = _ACCURACY.sub(lambda match: "acc" if match.group(1) else "accuracy", name)
    return _LEARNING_RATE.get(name, swapped)


class Logs(Dict[str, Any]):
    """A dict that answers to both spellings, and lists each entry once."""

    def spelling(self, name: object) -> Any:
        """The key under which ``name`` is stored, if it is."""
        other = other_spelling(name)
        return other if not super().__contains__(name) and super().__contains__(other) else name

    def __getitem__(self, name: str) -> Any:
        return super().__getitem__(self.spelling(name))

    def __contains__(self, name: object) -> bool:
        return super().__contains__(self.spelling(name))

    def get(self, name: str, default: object = None) -> Any:
        return super().get(self.spelling(name), default)

    def __setitem__(self, name: str, value: object) -> None:
        super().__setitem__("learning_rate" if name == "lr" else name, as_python_number(value))

    def __reduce__(self) -> Any:
        """Pickle as a plain dict, so that a saved history opens without tfcompat."""
        return dict, (dict(self),)

    def with_both_spellings(self) -> dict[str, Any]:
        """For ``str.format(**logs)``, which sees only the keys that are listed."""
        return {**{other_spelling(name): value for name, value in self.items()}, **self}


def as_logs(values: dict[str, Any]) -> Logs:
    """A step's results as logs."""
    return Logs(
        (name, as_python_number(value)) for name, value in values.items() if value is not None
    )


def in_order(logs: Logs, model: Model) -> Logs:
    """The loss, each output's loss, and then the metrics, as Keras 2 lists them."""
    losses = ["loss", *(f"{name}_loss" for name in getattr(model, "output_names", None) or ())]
    names = [name for name in (*losses, *framework.metric_names(model)) if name in set(logs)]
    return Logs((name, logs[name]) for name in (*names, *logs))
