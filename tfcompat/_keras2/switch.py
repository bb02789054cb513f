"""Turn Keras 2's behaviour on."""

from __future__ import annotations

import contextlib

from tfcompat._common.state import Part, state
from tfcompat._keras2 import (
    added_losses,
    backend_functions,
    building,
    callbacks,
    calls,
    compiling,
    defaults,
    ends,
    feeding,
    folders,
    layer_arguments,
    legacy_optimizers,
    methods,
    names,
    old_dependencies,
    ops,
    optimizers,
    serving,
    shared_optimizers,
    slot_order,
    variables,
    weight_files,
    weight_order,
)
from tfcompat._platform import meanings, own_variables, recurrent_masks
from tfcompat._platform.meanings import scores
from tfcompat._platform.patching import lasting
from tfcompat._platform.tf import has, tf

_PARTS = (
    *(optimizers, shared_optimizers, methods, recurrent_masks, ops, backend_functions),
    *(added_losses, layer_arguments, building, variables, ends, compiling, feeding),
    *([meanings] if has.keras3 else []),  # An earlier Keras 2 keeps its own meanings.
    *(own_variables, calls, names, defaults, scores, weight_order, callbacks),
    *(weight_files, old_dependencies, folders, serving, slot_order, legacy_optimizers),
)
GROUPS = [part.patches for part in _PARTS]


class Behavior(Part):
    """Holds the patches."""

    patches: contextlib.ExitStack | None = None

    def close(self) -> None:
        if self.patches is not None:
            self.patches.close()


def enable() -> None:
    """Apply the patches that this release needs, unless they are in place."""
    with state.lock:
        if state.of(Behavior).patches is None:
            plain_add = tf.keras.layers.Layer.add_loss  # A functional model's own only raises.
            state.of(Behavior).patches = lasting(
                each.applied(plain_add=plain_add) for each in GROUPS
            )
