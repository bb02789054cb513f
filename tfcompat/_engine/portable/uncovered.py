"""Name, once each, what portable mode does not cover."""

from __future__ import annotations

import gc
import importlib
import logging
import threading
import weakref
from typing import Any, Callable, Iterator

from tfcompat._backend import replica_context
from tfcompat._backend.generations import framework
from tfcompat._backend.libraries import callers, is_library
from tfcompat._backend.patching import Hook, replace, subclasses, wrap
from tfcompat._backend.tf import has, private, tf

logger = logging.getLogger("tfcompat")

_said: set[str] = set()
_local = threading.local()
_earlier: Any = weakref.WeakSet()
_REMEDIES = {
    "shuffle": "Pass arrays or a Sequence, which fit_dataset shuffles, or shuffle with NumPy.",
    "RandomFlip": "Use tfcompat.layers.RandomFlip.",
    "RandomRotation": "Use tfcompat.layers.RandomRotation.",
}


def warn(message: str) -> None:
    """Log what is not portable, unless it has been said."""
    if message not in _said:
        _said.add(message)
        logger.warning("Not portable: %s", message)


def forget() -> None:
    """Say everything again, for a new run."""
    _said.clear()


def note_earlier_models() -> None:
    """Remember the models whose weights were drawn before portable mode began."""
    kinds = set(subclasses(tf.keras.Model))
    models = (each for each in gc.get_objects() if type(each) in kinds)
    _earlier.update(model for model in models if getattr(model, "built", False))


def check(model: Any) -> None:
    """Warn if this is one of them."""
    if model in _earlier and framework.variables(model):
        warn(
            "the model was built before set_deterministic(portable=True), so its initial weights "
            "are this release's. Make that call first."
        )


def hooks() -> Iterator[Hook]:
    """Hooks on plain ``fit``, and on the functions from which all other draws get their seeds."""
    yield wrap(tf.keras.Model, "fit", _plain_fit)
    yield wrap(private("framework.random_seed"), "get_seed", _draw)
    generator = getattr(getattr(tf.random, "experimental", None), "Generator", None)
    for name in ("uniform", "uniform_full_int", "normal", "truncated_normal") if generator else ():
        yield wrap(generator, name, _draw)
    flip = getattr(tf.keras.layers, "RandomFlip", None)
    if not has.keras3 and hasattr(flip, "get_random_transformation"):  # It draws with NumPy.
        yield wrap(flip, "get_random_transformation", _draw)
    if has.keras3:
        module = importlib.import_module("keras.src.backend.tensorflow.random")
        yield wrap(module, "draw_seed", _draw)


def unless_in_a_step() -> Hook:
    """Keras also traces a layer to build or to export it, where no draw is ever used."""
    return replace(_local, "quiet", replica_context.current() is None)


def _plain_fit(fit: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    warn("model.fit shuffles and updates in this release's own way. Use tfcompat.fit_dataset.")
    return fit(*args, **kwargs)


def _draw(get_seed: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    name = None if getattr(_local, "quiet", False) else _source()
    if name is not None:
        remedy = _REMEDIES.get(name.rpartition(".")[2], "Draw with NumPy, or use a noise layer.")
        warn(f"{name} draws other numbers on other releases. {remedy}")
    return get_seed(*args, **kwargs)


def _source() -> str | None:
    """The layer of Keras's that draws, else the function that the user's code called."""
    name = None
    for frame in callers():
        module, function = frame.f_globals.get("__name__", ""), frame.f_code.co_name
        owner = frame.f_locals.get("self")
        if module.startswith("tfcompat._engine.tpu_check") and name:
            return None
        if not is_library(module):
            break
        if isinstance(owner, tf.keras.layers.Layer):
            return type(owner).__name__
        if any(part in module for part in ("random", "image", "nn_ops", ".data.", ".backend")):
            if not function.startswith(("_", "wrapper", "new_func")):
                name = f"Dataset.{function}" if ".data." in module else function
    return name or "a random op"
