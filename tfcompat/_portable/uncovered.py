"""Name, once each, what portable mode does not cover."""

from __future__ import annotations

import contextlib
import weakref
from typing import Any, Callable, ContextManager, Iterator

from tfcompat._common import alive
from tfcompat._common.notices import warn_once
from tfcompat._common.state import Part, PerThread, state
from tfcompat._platform import replica_context
from tfcompat._platform.generations import framework
from tfcompat._platform.patching import Patches, Span, Target, subclasses
from tfcompat._platform.protocols import Layer, Model
from tfcompat._platform.tf import tf

_REMEDIES = {
    "shuffle": "Pass arrays or a Sequence, which fit_dataset shuffles, or shuffle with NumPy.",
    "RandomFlip": "Give it plain images, or use tfcompat.layers.RandomFlip.",
    "RandomRotation": "Give it plain images, or use tfcompat.layers.RandomRotation.",
}

patches = Patches(Span.PORTABLE)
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
    models = (each for each in alive.objects() if type(each) in kinds)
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


def unused_draws() -> ContextManager[None]:
    """The draws inside this ``with`` decide no result, and get no warning."""
    return _draws_are_unused.set_to(True)


@contextlib.contextmanager
def left_to_keras(layer: Layer) -> Iterator[None]:
    """Let Keras make a layer's draws, inside a ``with``.

    Outside a step, Keras traces a layer to build or to export it, and never uses its draws.
    """
    with _draws_are_unused.set_to(replica_context.current() is None):
        with _drawing.set_to(type(layer).__name__):
            yield


@patches.wrap(
    "tf.keras.Model.fit", reason="Keras's own loop is not portable, which gets a warning."
)
def _warn_of_plain_fit(fit: Callable[..., Any], *args: object, **kwargs: object) -> Any:
    warn("model.fit shuffles and updates in this release's own way. Use tfcompat.fit_dataset.")
    return fit(*args, **kwargs)


@patches.wrap(
    "tensorflow.python.framework.random_seed:get_seed",
    reason="TensorFlow's random ops are not portable, which gets a warning.",
)
@patches.wrap(
    "tf.keras.layers.RandomFlip.get_random_transformation",
    reason="The layer draws with NumPy, which is not portable and gets a warning.",
    when="flip_draws_with_numpy",
)
@patches.wrap(
    "keras.src.backend.tensorflow.random:draw_seed",
    reason="The draws of `keras.random` are not portable, which gets a warning.",
    when="keras3",
)
def _warn_of_draws(get_seed: Callable[..., Any], *args: object, **kwargs: object) -> Any:
    if not _draws_are_unused.get():
        name = _drawing.get() or "a random op"
        remedy = _REMEDIES.get(name.rpartition(".")[2], "Draw with NumPy, or use a noise layer.")
        warn(f"{name} draws other numbers on other releases. {remedy}")
    return get_seed(*args, **kwargs)


@patches.wrap(
    "tf.keras.layers.Layer.__call__",
    reason="The warning about a draw names the layer that makes it.",
)
def _name_drawing_layer(
    call: Callable[..., Any], layer: Layer, *args: object, **kwargs: object
) -> Any:
    # Within the user's own code, the function that it calls is the better name.
    runs_users_code = isinstance(layer, tf.keras.layers.Lambda) or framework.has_own(layer, "call")
    with _drawing.set_to(None if runs_users_code else type(layer).__name__):
        return call(layer, *args, **kwargs)


@patches.wrap(
    "tf.data.Dataset.shuffle",
    "tf.nn.dropout",
    "tf.keras.backend.{random_normal,random_uniform}",
    "tf.random.{normal,uniform,truncated_normal,shuffle}",
    "tf.image.{random_flip_left_right,random_flip_up_down,random_crop,random_brightness}",
    "tf.image.random_contrast",
    reason="The warning about a draw names the function that makes it.",
)
def _name_drawing_function(
    target: Target, function: Callable[..., Any], *args: object, **kwargs: object
) -> Any:
    name = f"Dataset.{target.name}" if target.owner is tf.data.Dataset else target.name
    with _drawing.set_to(_drawing.get() or name):
        return function(*args, **kwargs)


@patches.wrap(
    "tf.random.experimental.Generator.{uniform,uniform_full_int,normal,truncated_normal}",
    reason="A generator's draws are not portable, which gets a warning.",
    when="random_generators",
)
def _warn_of_generator_draws(target: Target, *args: object, **kwargs: object) -> Any:
    return _name_drawing_function(target, _warn_of_draws, *args, **kwargs)
