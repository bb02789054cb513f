"""Updates with dense gradients, and by today's formulas."""

from __future__ import annotations

from typing import Any, Callable, Iterator

from tfcompat._platform.generations import framework
from tfcompat._platform.patching import Applied
from tfcompat._platform.protocols import Optimizer
from tfcompat._platform.tf import dense
from tfcompat._portable import optimizer_formulas


def patches() -> Iterator[Applied]:
    """Patches on all optimizers."""
    yield from framework.before_applying(_apply)
    yield from optimizer_formulas.patches(framework.optimizer_classes())


def _apply(
    optimizer: Optimizer, gradients: list[Any], _: object, apply: Callable[[Any], Any], summed: bool
) -> Any:
    """Releases skip an embedding's unused rows, or update a repeated one several times."""
    return apply(dense(gradients))
