"""Name, once each, what portable mode does not cover."""

from __future__ import annotations

import contextlib
import gc
import weakref
from typing import Any, Callable, ContextManager, Iterator

from tfcompat._common.notices import warn_once
from tfcompat._common.state import Part, PerThread, state
from tfcompat._platform import replica_context
from tfcompat._platform.generations import framework
from tfcompat._platform.patching import (
    Applied,
    Patch,
    PortablePatch,
    Target,
    subclasses,
    wrap,
    wrap_each,
)
from tfcompat._platform.protocols import Layer, Model
from tfcompat._platform.tf import tf

_REMEDIES = {
    "shuffle": "Pass arrays or a Sequence, which fit_dataset shuffles, or shuffle with NumPy.",
    "RandomFlip": "Give it plain images, or use tfcompat.layers.RandomFlip.",
    "RandomRotation": "Give it plain images, or use tfcompat.layers.RandomRotation.",
}

#: The layer of Keras's, or the random function, that this thread is in.
_drawing: PerThread[str | None] = PerThread(None)
_draws_are_unused = PerThread(False)


class _EarlierModels(Part):
    def __init__(self) -> None:
        self.models: weakref.WeakSet[Model] = weakref.WeakSet()


def warn(message: str) -> None:
    """Log what is not portable, unless it has been said."""
    warn_once(f"Not portable: {message}")


def note_earlier_models() -> None:
    """Remember the models whose weights were drawn before portable mode began."""
    kinds = set(subclasses(tf.keras.Model))
    models = (each for each in gc.get_objects() if type(each) in kinds)
    state.of(_EarlierModels).models.update(
        model for model in models if getattr(model, "built", False)
    )


def check(model: Model) -> None:
    """Warn if this is one of them."""
    if model in state.of(_EarlierModels).models and framework.variables(model):
        warn(
            "the model was built before set_deterministic(portable=True), so its initial weights "
            "are this release's. Make that call first."
        )


def patches() -> Iterator[Applied]:
    """Patches on plain ``fit``, and on the functions from which all other draws get their seeds."""
    yield wrap(PortablePatch.WARN_OF_PLAIN_FIT, _plain_fit)
    yield wrap(PortablePatch.WARN_OF_DRAWS, _draw)
    yield wrap_each(PortablePatch.WARN_OF_GENERATOR_DRAWS, _named_draw)
    yield wrap(Patch.WARN_OF_NUMPY_FLIPS, _draw)
    yield wrap(Patch.WARN_OF_KERAS_DRAWS, _draw)
    yield wrap(PortablePatch.NAME_DRAWING_LAYER, _in_layer)
    yield wrap_each(PortablePatch.NAME_DRAWING_FUNCTION, _in_function)


def unused_draws() -> ContextManager[None]:
    """The draws inside this ``with`` decide no result, and get no warning."""
    return _draws_are_unused.set_to(True)


@contextlib.contextmanager
def left_to_keras(layer: Layer) -> Iterator[None]:
    """Outside a step, Keras traces a layer to build or to export it, and never uses its draws."""
    with _draws_are_unused.set_to(replica_context.current() is None):
        with _drawing.set_to(type(layer).__name__):
            yield


def _plain_fit(fit: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    warn("model.fit shuffles and updates in this release's own way. Use tfcompat.fit_dataset.")
    return fit(*args, **kwargs)


def _draw(get_seed: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    if not _draws_are_unused.get():
        name = _drawing.get() or "a random op"
        remedy = _REMEDIES.get(name.rpartition(".")[2], "Draw with NumPy, or use a noise layer.")
        warn(f"{name} draws other numbers on other releases. {remedy}")
    return get_seed(*args, **kwargs)


def _named_draw(target: Target) -> Callable[..., Any]:
    in_function = _in_function(target)
    return lambda draw, *args, **kwargs: in_function(_draw, draw, *args, **kwargs)


def _in_layer(call: Callable[..., Any], layer: Layer, *args: Any, **kwargs: Any) -> Any:
    """Within the user's own code, the function that it calls is the better name."""
    runs_users_code = isinstance(layer, tf.keras.layers.Lambda) or framework.has_own(layer, "call")
    with _drawing.set_to(None if runs_users_code else type(layer).__name__):
        return call(layer, *args, **kwargs)


def _in_function(target: Target) -> Callable[..., Any]:
    name = f"Dataset.{target.name}" if target.owner is tf.data.Dataset else target.name

    def call(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        with _drawing.set_to(_drawing.get() or name):
            return function(*args, **kwargs)

    return call
