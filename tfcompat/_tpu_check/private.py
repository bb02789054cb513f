"""Keep a trial trace of a step from leaving marks on the model, its optimizer and its seeds."""

from __future__ import annotations

import contextlib
import sys
from typing import Any, Callable, Iterator

from tfcompat._common.state import temporarily
from tfcompat._platform.generations import framework, runtime
from tfcompat._platform.patching import Applied, Patches, Span, all_of
from tfcompat._platform.protocols import Model
from tfcompat._platform.tf import has, tf

_patches = Patches(Span.CHECK)


def without_marks(model: Model) -> Applied:
    """Undo, at the end of a ``with``, all that tracing the model's step has changed."""
    changes: list[Applied] = [
        runtime.without_trial_ops(),
        _with_optimizer_copies(model),
        _same_seeds(),
        framework.with_trial_metrics(model),
    ]
    return all_of(changes)


@contextlib.contextmanager
def _with_optimizer_copies(model: Model) -> Iterator[None]:
    """Give the model new optimizers, so that its own get no slots."""
    bases = tuple(framework.optimizer_classes())
    own: dict[str, Any] = {
        name: value for name, value in vars(model).items() if isinstance(value, bases)
    }
    try:
        for name, optimizer in own.items():
            # One without a config stays. It gets its slots early, but they are never updated.
            with contextlib.suppress(AttributeError, NotImplementedError, TypeError):
                vars(model)[name] = framework.copy_without_slots(optimizer)
        yield
    finally:
        vars(model).update(own)


@contextlib.contextmanager
def _same_seeds() -> Iterator[None]:
    """Put back Keras's generator of seeds, and those that Keras 2's layers count up."""
    if has.keras3:
        tracker = sys.modules["keras.src.backend.common.global_state"].GLOBAL_STATE_TRACKER
        generator = getattr(tracker, "global_seed_generator", None)
        with temporarily(tracker, global_seed_generator=generator):
            yield
        return
    package = tf.keras.layers.Layer.__module__.partition(".engine")[0]
    backend = sys.modules.get(f"{package}.backend")
    generator = getattr(getattr(backend, "_SEED_GENERATOR", None), "generator", None)
    with contextlib.ExitStack() as undoing, _patches.applied(backend=backend, undoing=undoing):
        if generator:
            undoing.callback(generator.setstate, generator.getstate())
        yield


@_patches.wrap(
    "<RandomGenerator>.make_legacy_seed",
    reason="Each trace counts up a layer's seed, and the check must leave it as it was.",
    when="counting_seeds",
    on=lambda backend: [getattr(backend, "RandomGenerator", None)],
)
def _restore_layer_seeds(
    undoing: contextlib.ExitStack, make: Callable[[Any], int], generator: Any
) -> int:
    undoing.callback(setattr, generator, "_seed", generator._seed)
    return make(generator)
