"""Keep a trial trace of a step from leaving marks on the model, its optimizer and its seeds."""

from __future__ import annotations

import contextlib
import sys
from typing import Any, Callable, Iterator

from tfcompat._platform.patching import Patch, wrap
from tfcompat._platform.protocols import Model
from tfcompat._platform.tf import tf


@contextlib.contextmanager
def with_optimizer_copies(
    model: Model, bases: tuple[type, ...], copy_of: Callable[[Any], Any]
) -> Iterator[None]:
    """Give the model new optimizers, so that its own get no slots."""
    own = {name: value for name, value in vars(model).items() if isinstance(value, bases)}
    try:
        for name, optimizer in own.items():
            # One without a config stays. It gets its slots early, but they are never updated.
            with contextlib.suppress(AttributeError, NotImplementedError, TypeError):
                vars(model)[name] = copy_of(optimizer)
        yield
    finally:
        vars(model).update(own)


@contextlib.contextmanager
def same_seeds() -> Iterator[None]:
    """Keras 2 has a generator of seeds, and its layers count up their own with each trace."""
    package = tf.keras.layers.Layer.__module__.partition(".engine")[0]
    backend = sys.modules.get(f"{package}.backend")
    generator = getattr(getattr(backend, "_SEED_GENERATOR", None), "generator", None)
    state = generator and generator.getstate()
    seeds: dict[Any, Any] = {}

    def next_seed(make: Callable[[Any], Any], owner: object) -> Any:
        seeds.setdefault(owner, owner._seed)
        return make(owner)

    try:
        with wrap(
            Patch.RESTORE_LAYER_SEEDS, next_seed, on=[getattr(backend, "RandomGenerator", None)]
        ):
            yield
    finally:
        for owner, seed in seeds.items():
            owner._seed = seed
        if generator:
            generator.setstate(state)
