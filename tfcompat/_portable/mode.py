"""Switch portable mode's patches on and off."""

from __future__ import annotations

import contextlib
from typing import Iterator

from tfcompat._common.notices import Said
from tfcompat._common.state import Part, state
from tfcompat._platform import kernels, meanings, own_variables, recurrent_masks, seeds
from tfcompat._platform.patching import Applied, lasting
from tfcompat._portable import (
    attention,
    compiled_draws,
    defaults,
    draws,
    images,
    initializers,
    losses,
    monitors,
    noise,
    normalization,
    optimizers,
    recurrent,
    trained_weights,
    uncovered,
    upsampling,
)

COVERED = (
    f"portable initial weights, orders of examples, dropout and noise (streams v{seeds.VERSION})",
    "one arithmetic for optimizers, losses and batch norm, in fit_dataset and run_replica",
)
NOT_COVERED = (
    "rounding, which differs between releases and devices, and can grow as training goes on",
    "other random sources: each gets a warning when it is used",
)


class _Mode(Part):
    """Holds the patches while portable mode is on."""

    patches: contextlib.ExitStack | None = None

    def close(self) -> None:
        if self.patches is not None:
            self.patches.close()


def restart() -> None:
    """Follow the latest call of ``set_deterministic``."""
    state.of(draws.Clock).set(0)
    state.reset(Said)
    if not seeds.is_portable():
        state.reset(_Mode)
    elif state.of(_Mode).patches is None:
        uncovered.note_earlier_models()
        state.of(_Mode).patches = lasting(_lasting_patches())


def _lasting_patches() -> Iterator[Applied]:
    defaults.register_slope()
    for part in (initializers, noise, attention, images, recurrent, recurrent_masks, defaults):
        yield part.patches.applied()
    yield optimizers.defaults.applied()
    yield defaults.without_default_penalties()
    for part in (meanings, own_variables, trained_weights, upsampling, monitors, uncovered, draws):
        yield part.patches.applied()
    yield kernels.full_precision()


def trace_patches() -> Iterator[Applied]:
    """Give the patches for the time that a step is traced."""
    yield compiled_draws.patches.applied()
    if seeds.is_portable():
        yield optimizers.with_dense_gradients()
        for group in (optimizers.formulas, losses.patches, normalization.patches):
            yield group.applied()
