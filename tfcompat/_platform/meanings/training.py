"""How Keras 3 trains: each call's ``training``, frozen weights' penalties, and first weights.

Before 3.16, Keras 3 records a ``training`` for each call in a functional model, and replaces all of
them in a run. So one that the user has fixed is recorded as 0 or 1, which a saved file keeps too.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import inspect
from typing import Any, Callable, Iterator

from tfcompat._common.state import PerThread
from tfcompat._platform.internals import is_symbolic
from tfcompat._platform.meanings.rules import give, patches
from tfcompat._platform.protocols import Layer, Model
from tfcompat._platform.tf import has, nest

_is_replaying = PerThread(False)


def fixed(training: object) -> object:
    """What to record for a call whose ``training`` the user has given."""
    if not isinstance(training, int):
        return training
    return bool(training) if has.keeps_fixed_training else int(training)


@contextlib.contextmanager
def _context_restored() -> Iterator[None]:
    shared = importlib.import_module("keras.src.backend.common.global_state")
    context = shared.get_global_attribute("current_call_ctx")
    before = getattr(context, "training", None)
    try:
        yield
    finally:
        if context is not None:
            context.training = before


@patches.wrap(
    "tf.keras.layers.Layer.__call__",
    reason="A `training` that one call is given would hold for all layers after it.",
    when="keras3",
)
def _training_of_one_call(call: Callable[..., Any], layer: Layer, *args: Any, **kwargs: Any) -> Any:
    with _context_restored():
        return call(layer, *args, **kwargs)


@patches.wrap(
    "tf.keras.layers.Layer.__call__",
    reason="A `training` that you give could not be told from one that Keras fills in.",
    when="not keeps_fixed_training",
)
def _record_training(call: Callable[..., Any], layer: Layer, *args: Any, **kwargs: Any) -> Any:
    if not any(map(is_symbolic, nest.flatten([args, kwargs]))):
        return call(layer, *args, **kwargs)
    given = kwargs.get("training")
    result = call(layer, *args, **kwargs)
    recorded = layer._inbound_nodes[-1].arguments.kwargs
    if given is None or (given is False and _is_replaying.get()):
        recorded.pop("training", None)
    else:
        recorded["training"] = fixed(given)
    return result


@patches.wrap(
    "keras.src.models.functional:functional_from_config",
    reason="A config has the values that Keras filled in as if you had given them.",
    when="not keeps_fixed_training",
)
def _replay_calls(build: Callable[..., Any], *args: object, **kwargs: object) -> Any:
    with _is_replaying.set_to(True):
        return build(*args, **kwargs)


@patches.wrap(
    "keras.src.models.functional:Functional._run_through_graph",
    reason="A functional model would replace the `training` that a layer was called with.",
    when="not keeps_fixed_training",
)
def _with_fixed_training(
    run: Callable[..., Any],
    model: Model,
    inputs: object,
    operation_fn: Callable[[Any], Any] = lambda operation: operation,
    **options: object,
) -> Any:
    def call(operation: Any, *args: object, **kwargs: Any) -> Any:
        with _context_restored():
            if type(kwargs.get("training")) is int:
                return operation(*args, **{**kwargs, "training": bool(kwargs["training"])})
            return operation_fn(operation)(*args, **kwargs)

    # Keras also comes this way to find shapes, and to check the graph.
    if any(map(is_symbolic, nest.flatten(inputs))) or options.get("call_fn"):
        return run(model, inputs, operation_fn=operation_fn, **options)
    return run(model, inputs, operation_fn=lambda operation: functools.partial(call, operation))


@patches.wrap(
    "tf.keras.layers.Layer._get_regularization_losses",
    reason="The loss would lack the penalties of frozen weights.",
    when="keras3",
)
def _penalties_of_frozen(of_trainable: Callable[..., Any], layer: Any) -> Any:
    trained = set(map(id, layer.trainable_weights))
    frozen = [each for each in layer.weights if id(each) not in trained and each.regularizer]
    return [*of_trainable(layer), *(each.regularizer(each) for each in frozen)]


@patches.replace(
    "tf.keras.layers.EinsumDense._update_kernel_initializer",
    reason="Its first weights, and those of attention, would have another scale.",
    when="einsum_counts_fans",
)
def _initializer_as_given(layer: Any, *args: object) -> Any:
    return layer.kernel_initializer


def keep_fixed_training(model: Model) -> None:
    """Have one functional model honour each ``training`` that ``fixed`` has made."""
    _give(model, "_run_through_graph", _with_fixed_training)


def count_frozen_penalties(model: Model) -> None:
    """Have one model add the penalties of its frozen weights to its loss."""
    _give(model, "_get_regularization_losses", _penalties_of_frozen)


def _give(model: Model, name: str, rule: Callable[..., Any]) -> None:
    # The same rule may be in place as a patch.
    give(model, name, lambda method, *args, **kw: rule(inspect.unwrap(method), *args, **kw))
