"""A model that is loaded keeps the meaning that it was saved with, in portable mode too."""

from __future__ import annotations

from typing import Any, Callable, ContextManager, Iterator

from tfcompat._common.state import PerThread
from tfcompat._platform import internals
from tfcompat._platform.patching import Applied, PortablePatch, wrap

_loading = PerThread(False)


def as_saved() -> ContextManager[None]:
    """The layers made inside this ``with`` come from a file or a config."""
    return _loading.set_to(True)


def is_loading() -> bool:
    """Whether this thread is inside ``as_saved``."""
    return _loading.get()


def patches() -> Iterator[Applied]:
    """Patches on the function through which Keras 2 makes each layer from its config."""
    yield wrap(PortablePatch.NOTE_LOADING, _deserialize, on=internals.layer_deserializers())


def _deserialize(deserialize: Callable[..., Any], config: Any, *args: Any, **kwargs: Any) -> Any:
    with _loading.set_to(is_loading() or isinstance(config, dict)):
        return deserialize(config, *args, **kwargs)
