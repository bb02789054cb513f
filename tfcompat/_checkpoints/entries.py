"""What the user hands to ``save_checkpoint`` and ``load_checkpoint``."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from numbers import Real
from typing import Any, Iterator

import numpy as np

from tfcompat._devices import strategies
from tfcompat._errors import InputError
from tfcompat._model_state import layer_paths
from tfcompat._model_state.layer_paths import Weight
from tfcompat._model_state.optimizer_state import OptimizerState
from tfcompat._platform import internals
from tfcompat._platform.generations import framework, runtime
from tfcompat._platform.protocols import Model
from tfcompat._platform.replica_context import refuse_nesting
from tfcompat._platform.tf import is_variable, tf
from tfcompat._portable.counting import CountsCalls

#: The name under which a model is stored that is given by itself.
ONLY = "model"


def named(what: object) -> dict[str, Any]:
    """The entries, by name."""
    refuse_nesting("A checkpoint function")
    runtime.check_mode()
    if isinstance(what, tf.keras.layers.Layer):
        return {ONLY: what}
    if not isinstance(what, Mapping) or not all(isinstance(name, str) for name in what):
        raise InputError(
            "A checkpoint is of a model, or of a dict from names to models, optimizers and "
            f"numbers, not of this {type(what).__name__}. The path comes second."
        )
    for name, value in what.items():
        if kind_of(value) is None:
            raise InputError(
                f"The entry {name!r} is a {type(value).__name__}. A checkpoint holds models, "
                "layers, optimizers, variables and numbers."
            )
    return dict(what)


def kind_of(value: Any) -> str | None:
    """``"model"``, ``"optimizer"``, ``"variable"`` or ``"number"``."""
    if isinstance(value, tf.keras.layers.Layer):
        return None if isinstance(value, framework.metric_class()) else "model"
    if is_optimizer(type(value)):
        return "optimizer"
    if is_variable(value):
        return "variable"
    is_scalar = isinstance(value, (Real, np.bool_, np.ndarray)) or hasattr(value, "numpy")
    if is_scalar and np.ndim(value) == 0 and np.asarray(value).dtype.kind in "biuf":
        return "number"
    return None


def is_optimizer(cls: type) -> bool:
    """Whether this is the class of one, of any generation."""
    return any("Optimizer" in base.__name__ for base in cls.__mro__)


def weights_of(value: Any) -> list[Weight]:
    """List the weights of a model or a variable."""
    if kind_of(value) == "variable":
        return [Weight("0", "Variable", value)]
    return layer_paths.weights(value) if kind_of(value) == "model" else []


def frozen_paths(value: Any) -> list[str]:
    """The paths of a model's weights that do not train."""
    weights = weights_of(value) if kind_of(value) == "model" else []
    trained = set(map(id, value.trainable_weights)) if weights else set()
    return sorted(each.path for each in weights if id(each.variable) not in trained)


def held_optimizers(model: Model) -> dict[str, Any]:
    """The optimizers that a model was compiled with or holds, by attribute."""
    return dict(layer_paths.attributes(model, is_optimizer))


def optimizers_of(value: Any) -> dict[str, OptimizerState]:
    """An optimizer itself, or those that a model was compiled with or holds, by attribute."""
    if kind_of(value) != "model":
        return {"": OptimizerState(value)} if kind_of(value) == "optimizer" else {}
    found = held_optimizers(value)
    states = {name: OptimizerState(optimizer) for name, optimizer in found.items()}
    if "optimizer" in states:
        states["optimizer"].storage.adopt(internals.weights_at_compile(value))
    return states


def augmentations_of(model: Model) -> list[CountsCalls]:
    """Our layers that count their own calls."""
    return [layer for _, layer in layer_paths.layers(model) if isinstance(layer, CountsCalls)]


def strategy_of(weights: list[Weight]) -> Any:
    """The strategy that these were made under."""
    strategies = (runtime.strategy_of(framework.tf_variable(each.variable)) for each in weights)
    return next(filter(None, strategies), None)


@contextlib.contextmanager
def scope_of(entries: dict[str, Any]) -> Iterator[None]:
    """The scope of the entries' strategy."""
    weights = [weight for value in entries.values() for weight in weights_of(value)]
    strategy = strategy_of(weights) or strategies.active() or runtime.default_strategy()
    runtime.prepare(strategy)
    with strategies.scope(strategy):
        yield
