"""Updates with dense gradients."""

from __future__ import annotations

from typing import Any, Callable, Iterator

from tfcompat._backend.generations import framework
from tfcompat._backend.patches import Applied
from tfcompat._backend.protocols import Optimizer
from tfcompat._backend.tf import dense
from tfcompat._engine.portable.uncovered import warn

#: Their formulas, once mended here, and their defaults are the same on all releases that have them.
_COVERED = ("SGD", "Adam", "AdamW", "RMSprop")


def patches() -> Iterator[Applied]:
    """Patches on all optimizers."""
    return framework.before_applying(_apply)


def _apply(
    optimizer: Optimizer, gradients: list[Any], _: object, apply: Callable[[Any], Any], summed: bool
) -> Any:
    """Releases skip an embedding's unused rows, or update a repeated one several times."""
    name = type(optimizer).__name__
    if name not in _COVERED and not name.startswith(("LossScale", "TFOptimizer")):
        warn(f"{name}'s formula or defaults differ between releases. Use SGD, Adam or RMSprop.")
    return apply(dense(gradients))
