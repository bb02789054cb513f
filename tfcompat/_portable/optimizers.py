"""Give every release's optimizers today's defaults and formulas, and dense gradients."""

from __future__ import annotations

import inspect
from typing import Any, Callable

from tfcompat._common.state import temporarily
from tfcompat._model_state.optimizer_state import NADAM_STEPS, OptimizerState, nadam_factors
from tfcompat._platform.generations import framework
from tfcompat._platform.libraries import is_library
from tfcompat._platform.patching import Applied, Patches, Span, subclasses
from tfcompat._platform.protocols import Optimizer, Tensor, Variable
from tfcompat._platform.tf import dense, has, tf

_RATE, _FIRST_SUM = 0.001, 0.1
defaults = Patches(Span.PORTABLE)
formulas = Patches(Span.PORTABLE_TRACE)
_epsilon_under_root = Patches(Span.PORTABLE_TRACE)


def with_dense_gradients() -> Applied:
    """Make gradients dense. Releases skip an embedding's unused rows, or repeat a row's update."""
    return framework.before_applying(lambda _, grads, __, apply, summed: apply(dense(grads)))


def _named(*names: str) -> list[type]:
    family = (cls for base in framework.optimizer_classes() for cls in subclasses(base))
    return [cls for cls in family if cls.__name__ in names and is_library(cls.__module__)]


def _early(name: str) -> list[type]:
    """List the classes of this name from 1.14 to 2.10, which later live on as ``legacy``."""
    return [cls for cls in _named(name) if hasattr(cls, "get_slot")]


@defaults.wrap(
    "<Adadelta, Adagrad, Adamax and Nadam>.__init__",
    reason="Their default rates, Adagrad's first sum and Nadam's schedule differ between releases.",
    when="not keras3",
    on=lambda: _named("Adadelta", "Adagrad", "Adamax", "Nadam"),
)
def _todays_optimizer_defaults(
    init: Callable[..., None], optimizer: Optimizer, *args: object, **kwargs: object
) -> None:
    kinds = {cls.__name__ for cls in type(optimizer).__mro__}
    if not (args or "lr" in kwargs or "learning_rate" in kwargs):
        args = (_RATE,)
    if "Nadam" in kinds and not hasattr(optimizer, "update_step"):
        kwargs.setdefault("schedule_decay", 1.0)
    first_sum = None
    if "Adagrad" in kinds and "initial_accumulator_value" not in inspect.signature(init).parameters:
        first_sum = kwargs.pop("initial_accumulator_value", _FIRST_SUM)
    init(optimizer, *args, **kwargs)
    if first_sum is not None:
        optimizer.initial_accumulator_value = first_sum


@defaults.wrap(
    "tf.keras.optimizers.Lion.__init__",
    reason="Its default rate is 0.0001 in Keras 2, and 0.001 in Keras 3.",
    when="lion and not keras3",
)
def _todays_lion_rate(
    init: Callable[..., None], optimizer: Optimizer, *args: object, **kwargs: object
) -> None:
    init(optimizer, *args, **(kwargs if args else {"learning_rate": _RATE, **kwargs}))


@formulas.wrap(
    "<RMSprop, before 2.11 or from legacy>._resource_apply_dense",
    reason="Epsilon is added to the root, where today's formula has it under the root.",
    when="keras_knows_strategies and not keras3",
    on=lambda: _early("RMSprop"),
)
def rmsprop_with_epsilon_under_root(
    update: Callable[..., Any],
    optimizer: Optimizer,
    gradient: Tensor,
    variable: Variable,
    *args: object,
    **kw: object,
) -> Any:
    """Make the update of an RMSprop before 2.11 by today's formula."""
    if optimizer._momentum:  # Then a kernel does it, and has epsilon under the root.
        return update(optimizer, gradient, variable, *args, **kw)
    dtype = variable.dtype.base_dtype
    rho = optimizer._get_hyper("rho", dtype)

    def averaged(name: str, value: Tensor) -> Any:
        slot = optimizer.get_slot(variable, name)
        return slot.assign(rho * slot + (1 - rho) * value)

    variance = tf.convert_to_tensor(averaged("rms", tf.square(gradient)))
    if optimizer.centered:
        variance -= tf.square(averaged("mg", gradient))
    step = optimizer._decayed_lr(dtype) * gradient / tf.sqrt(variance + optimizer.epsilon)
    return variable.assign_sub(step, read_value=False)


@formulas.replace(
    "<Adagrad before 2.11>._resource_apply_dense",
    reason="It adds epsilon after the square root.",
    when="not keras3",
    on=lambda: _early("Adagrad"),
    only=lambda: _early("Adagrad"),
)
def adagrad_with_epsilon_under_root(
    optimizer: Optimizer, gradient: Tensor, variable: Variable, *_: object, **__: object
) -> Any:
    """Make the update of an Adagrad before 2.11 by today's formula."""
    total = optimizer.get_slot(variable, "accumulator").assign_add(tf.square(gradient))
    step = optimizer._decayed_lr(variable.dtype.base_dtype) * gradient
    return variable.assign_sub(step / tf.sqrt(total + optimizer.epsilon), read_value=False)


@formulas.replace(
    "tf.keras.optimizers.experimental.Nadam.update_step",
    reason="In a graph, its product of momenta advances with each variable, and not once a step.",
    when="optimizers_build_once and not keras3",
)
def _nadam_product(optimizer: Optimizer, gradient: Tensor, variable: Variable) -> None:
    update_by_nadam(optimizer, gradient, variable, optimizer.learning_rate, pace=1.0)


def update_by_nadam(
    optimizer: Optimizer, gradient: Tensor, variable: Variable, rate: Any, pace: float
) -> None:
    """Make the update of a Nadam from 2.11 on. ``pace`` is that of its momentum's schedule."""
    dtype, slots = variable.dtype, OptimizerState(optimizer).slots(variable) or {}
    count = tf.cast(optimizer.iterations, tf.int64) + 1
    settings = optimizer.beta_1, optimizer.beta_2, rate, count
    beta_1, beta_2, rate, step = (tf.cast(each, dtype) for each in settings)
    now, after = (beta_1 * (1 - 0.5 * 0.96 ** (pace * each)) for each in (step, step + 1))
    factors = tf.gather(tf.cast(nadam_factors(pace), dtype), tf.minimum(count, NADAM_STEPS))
    product = beta_1**step * factors
    if not has.keras3:  # Keras 3 keeps it apart from the updates.
        optimizer._u_product.assign(tf.cast(product, optimizer._u_product.dtype))
    mean, square = slots["m"], slots["v"]
    mean.assign_add((gradient - mean) * (1 - beta_1))
    square.assign_add((tf.square(gradient) - square) * (1 - beta_2))
    ahead = after * mean / (1 - product * after) + (1 - now) * gradient / (1 - product)
    variable.assign_sub(rate * ahead / (tf.sqrt(square / (1 - beta_2**step)) + optimizer.epsilon))


@formulas.wrap(
    "tf.keras.optimizers.{RMSprop,Adagrad}.get_updates",
    reason="Epsilon is added to the root, where today's formula has it under the root.",
    when="not keras_knows_strategies",
)
def _oldest_epsilon(
    get_updates: Callable[..., Any], optimizer: Optimizer, *args: object, **kwargs: object
) -> Any:
    with _epsilon_under_root.applied(epsilon=optimizer.epsilon), temporarily(
        optimizer, epsilon=0.0
    ):
        return get_updates(optimizer, *args, **kwargs)


@_epsilon_under_root.replace(
    "tensorflow.python.keras.backend:sqrt",
    reason="Within RMSprop's `get_updates`, it puts epsilon under the root.",
    when="not keras_knows_strategies",
)
def _root_with_epsilon(epsilon: float, value: Tensor) -> Tensor:
    return tf.sqrt(value + epsilon)
