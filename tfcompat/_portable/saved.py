"""A model that is loaded keeps the meaning that it was saved with, in portable mode too."""

from __future__ import annotations

from typing import Any, Callable, ContextManager

from tfcompat._common.state import PerThread
from tfcompat._platform import internals
from tfcompat._platform.patching import (
    Patches,
    Span,
)

_loading = PerThread(False)


def as_saved() -> ContextManager[None]:
    """The layers made inside this ``with`` come from a file or a config."""
    return _loading.set_to(True)


def is_loading() -> bool:
    """Whether this thread is inside ``as_saved``."""
    return _loading.get()


patches = Patches(Span.PORTABLE)


@patches.wrap(
    "<the module of layers' configs>.deserialize_keras_object",
    reason="A saved model keeps the slope that it was trained with.",
    when="not keras3",
    on=internals.layer_deserializers,
)
def _note_loading(deserialize: Callable[..., Any], config: Any, *args: Any, **kwargs: Any) -> Any:
    with _loading.set_to(is_loading() or isinstance(config, dict)):
        return deserialize(config, *args, **kwargs)
