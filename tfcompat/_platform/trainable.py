"""Keep which layers were trainable at ``compile``, as Keras 2 does. A GAN relies on that."""

from __future__ import annotations

import contextlib
import logging
from typing import Iterator

from tfcompat._platform.protocols import Layer, Model

_NOTED = "_tfcompat_trainable"


class _Noted:
    """Keras would take the layers in a bare list for the model's own."""

    def __init__(self, model: Model) -> None:
        self.flags = [(layer, layer.trainable) for layer in model._flatten_layers()]
        self.is_told = False


def note(model: Model) -> None:
    """Remember which layers are trainable now."""
    vars(model)[_NOTED] = _Noted(model)


@contextlib.contextmanager
def as_compiled(model: Model) -> Iterator[None]:
    """Make the layers as trainable as their ``note`` says, inside a ``with``."""
    noted = vars(model)[_NOTED].flags if _NOTED in vars(model) else []
    changed = [(layer, flag) for layer, flag in noted if layer.trainable != flag]
    frozen = [layer.name for layer, flag in changed if flag and layer._trainable_variables]
    if frozen and not vars(model)[_NOTED].is_told:
        vars(model)[_NOTED].is_told = True
        logging.getLogger("tfcompat").warning(
            "%s trains layers that were frozen after its compile, as Keras 2 did: %s. To keep "
            "them as they are, compile it again.",
            model.name,
            ", ".join(frozen[:3] + ["..."] * bool(frozen[3:])),
        )
    for layer, flag in changed:
        _set(layer, flag)
    try:
        yield
    finally:
        for layer, flag in changed:
            _set(layer, not flag)


def _set(layer: Layer, flag: bool) -> None:
    # Keras's own setter would reach the inner layers too.
    layer._trainable = flag
    for variable in layer._trainable_variables:
        variable.trainable = flag
