"""Keras's progress bar, driven the same way on every release."""

from __future__ import annotations

from numbers import Real
from typing import Any

from tfcompat._platform.tf import tf


class _Everything(set):  # type: ignore[type-arg]
    """As ``stateful_metrics``: all logs are running values, which the bar must not average."""

    def __contains__(self, name: object) -> bool:
        return True


class Progress:
    """One bar for each epoch. ``verbose`` 0 shows nothing, and 2 only the last line."""

    def __init__(self, verbose: int) -> None:
        self._verbose = verbose
        self._bar: Any = None
        self._steps = 0

    def begin(self, steps: int | None, title: str | None = None) -> None:
        """Start a bar."""
        if not self._verbose:
            return
        if title:
            print(title)
        self._bar, self._steps = tf.keras.utils.Progbar(steps, verbose=self._verbose), 0
        self._bar.stateful_metrics = _Everything()

    def advance(self, steps: int, logs: dict[str, Any]) -> None:
        """Show the state after ``steps`` steps. The last line is left to ``end``."""
        self._steps = steps
        if self._verbose == 1 and steps < (self._bar.target or steps + 1):
            self._bar.update(steps, _numbers(logs))

    def end(self, logs: dict[str, Any]) -> None:
        """Show the last line."""
        if self._verbose and self._steps:
            self._bar.target = self._steps
            self._bar.update(self._steps, _numbers(logs))


def _numbers(logs: dict[str, Any]) -> list[tuple[str, Any]]:
    return [(name, value) for name, value in logs.items() if isinstance(value, Real)]
