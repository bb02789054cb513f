"""Updates with dense gradients, and by today's formulas."""

from __future__ import annotations

from typing import Any, Callable, Iterator

from tfcompat._backend import optimizer_formulas
from tfcompat._backend.generations import framework
from tfcompat._backend.patches import Applied
from tfcompat._backend.protocols import Optimizer
from tfcompat._backend.tf import dense


def patches() -> Iterator[Applied]:
    """Patches on all optimizers."""
    yield from framework.before_applying(_apply)
    yield from optimizer_formulas.patches(framework.optimizer_classes())


def _apply(
    optimizer: Optimizer, gradients: list[Any], _: object, apply: Callable[[Any], Any], summed: bool
) -> Any:
    """Releases skip an embedding's unused rows, or update a repeated one several times."""
    return apply(dense(gradients))
