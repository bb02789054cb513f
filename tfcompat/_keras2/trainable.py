"""A model trains what was trainable at its ``compile``. A GAN's two models rely on that."""

from __future__ import annotations

import contextlib
from typing import Any, Callable, Iterator

from tfcompat._platform.patching import Applied, Keras2Patch, wrap

_NOTED = "_tfcompat_trainable"


class _Noted:
    """Keras would take the layers in a bare list for the model's own."""

    def __init__(self, model: Any) -> None:
        self.flags = [(layer, layer.trainable) for layer in model._flatten_layers()]


def patches() -> Iterator[Applied]:
    """Patches on the methods that train."""
    yield wrap(Keras2Patch.TRAINABLE_AS_COMPILED, _train)


def note(model: Any) -> None:
    """Remember which layers are trainable now."""
    vars(model)[_NOTED] = _Noted(model)


@contextlib.contextmanager
def as_compiled(model: Any) -> Iterator[None]:
    """Inside the ``with``, they are so again. A model without a ``note`` stays as it is."""
    noted = vars(model)[_NOTED].flags if _NOTED in vars(model) else []
    changed = [(layer, flag) for layer, flag in noted if layer.trainable != flag]
    for layer, flag in changed:
        _set(layer, flag)
    try:
        yield
    finally:
        for layer, flag in changed:
            _set(layer, not flag)


def _set(layer: Any, flag: bool) -> None:
    """Keras's own setter would reach the inner layers too."""
    layer._trainable = flag
    for variable in layer._trainable_variables:
        variable.trainable = flag


def _train(train: Callable[..., Any], model: Any, *args: Any, **kwargs: Any) -> Any:
    with as_compiled(model):
        return train(model, *args, **kwargs)
