"""Switch portable mode's hooks on and off."""

from __future__ import annotations

import contextlib
from typing import Iterator

from tfcompat._backend import seeds
from tfcompat._backend.patching import Hook, lasting
from tfcompat._engine.portable import (
    defaults,
    draws,
    initializers,
    losses,
    noise,
    normalization,
    optimizers,
    recurrent,
    uncovered,
)

COVERED = (
    f"portable initial weights, orders of examples, dropout and noise (streams v{seeds.VERSION})",
    "one arithmetic for optimizers, losses and batch norm, in fit_dataset and run_replica",
)
NOT_COVERED = (
    "rounding, which differs between releases and devices, and can grow as training goes on",
    "batch norm on another number of replicas: each replica has its own statistics",
    "losses of your own that couple the rows of a batch, on another number of replicas",
    "other random sources, optimizers and changed defaults: each gets a warning when it is used",
)

_lasting: list[contextlib.ExitStack] = []


def restart() -> None:
    """Follow the latest call of ``set_deterministic``."""
    draws.elsewhere.set(0)
    uncovered.forget()
    if seeds.is_portable() and not _lasting:
        uncovered.note_earlier_models()
        _lasting.append(lasting(_lasting_hooks()))
    elif _lasting and not seeds.is_portable():
        _lasting.pop().close()


def _lasting_hooks() -> Iterator[Hook]:
    for part in (initializers, noise, recurrent, defaults, uncovered):
        yield from part.hooks()


def trace_hooks() -> Iterator[Hook]:
    """Hooks for the time that a step is traced."""
    if seeds.is_portable():
        for part in (optimizers, losses, normalization):
            yield from part.hooks()
