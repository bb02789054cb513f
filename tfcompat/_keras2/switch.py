"""Turn Keras 2's behaviour on."""

from __future__ import annotations

import contextlib
from typing import Iterator

from tfcompat._common.state import Part, state
from tfcompat._keras2 import (
    added_losses,
    backend_functions,
    building,
    callbacks,
    compiling,
    ends,
    feeding,
    folders,
    layer_arguments,
    methods,
    ops,
    optimizers,
    shared_optimizers,
    trainable,
    variables,
    weight_files,
)
from tfcompat._platform import recurrent_masks
from tfcompat._platform.patching import Applied, lasting
from tfcompat._platform.tf import has


class Behavior(Part):
    """Holds the patches."""

    patches: contextlib.ExitStack | None = None

    def close(self) -> None:
        if self.patches is not None:
            self.patches.close()


def enable(as_layer: ops.AsLayer) -> None:
    """Apply the patches that this release needs, unless they are in place."""
    with state.lock:
        if state.of(Behavior).patches is None:
            state.of(Behavior).patches = lasting(_patches(as_layer))


def _patches(as_layer: ops.AsLayer) -> Iterator[Applied]:
    for part in (optimizers, shared_optimizers, methods, recurrent_masks):
        yield from part.patches()
    if has.keras3:
        yield from ops.patches(as_layer)
        for part in (backend_functions, added_losses, layer_arguments, building, variables, ends):
            yield from part.patches()
        for part in (compiling, trainable, feeding, callbacks, weight_files, folders):
            yield from part.patches()
