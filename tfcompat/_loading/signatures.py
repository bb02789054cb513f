"""The ``signatures`` of a model that came from a SavedModel."""

from __future__ import annotations

import functools
from typing import Any, Callable, Iterator

from tfcompat._platform.tf import tf


class Signatures:
    """The stored functions by name. Each lookup gives them the model's current weights.

    The graph is loaded at the first use. This is no ``Mapping``, since Keras would walk one.
    """

    def __init__(self, load: Callable[[], Any], weights: dict[str, Any]) -> None:
        """``weights`` are the model's, by their paths in the checkpoint."""
        # In a partial function, they are out of the reach of all that looks for weights.
        self._current = functools.partial(_current, functools.lru_cache(None)(load), weights)

    def __getitem__(self, name: str) -> Any:
        return self._current()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._current())

    def __len__(self) -> int:
        return len(self._current())

    def __getattr__(self, name: str) -> Any:
        if name not in ("keys", "values", "items", "get"):
            raise AttributeError(name)
        return getattr(self._current(), name)


def _current(load: Callable[[], Any], weights: dict[str, Any]) -> dict[str, Any]:
    for path, weight in weights.items():
        _at(load(), path).assign(tf.cast(weight, _at(load(), path).dtype))
    return dict(load().signatures)


def _at(held: Any, path: str) -> Any:
    for step in path.split("/"):
        step = step.replace(".S", "/").replace("..", ".")  # A checkpoint escapes these.
        if isinstance(held, (list, tuple)):
            held = held[int(step)]
        else:
            held = held[step] if hasattr(held, "items") else getattr(held, step)
    return held
