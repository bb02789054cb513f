"""Today's formulas and defaults for Keras 2's rarer optimizers, for portable mode."""

from __future__ import annotations

import inspect
from typing import Any, Callable, Iterator, Sequence

import numpy as np

from tfcompat._platform.libraries import is_library
from tfcompat._platform.patching import Applied, PortablePatch, instead, subclasses, wrap
from tfcompat._platform.protocols import Optimizer, Tensor, Variable
from tfcompat._platform.tf import tf

_RATE, _FIRST_SUM = 0.001, 0.1
#: The products of Nadam's first factors ``1 - 0.96**step / 2``. Later ones are 1 in float64.
_PRODUCTS = np.cumprod([1.0, *(1 - 0.5 * 0.96 ** np.arange(1, 1000))])


def _named(bases: Sequence[type], *names: str) -> list[type]:
    family = (cls for base in bases for cls in subclasses(base) if is_library(cls.__module__))
    return [cls for cls in family if cls.__name__ in names]


def default_patches(bases: Sequence[type]) -> Iterator[Applied]:
    """Patches on the constructors."""
    classes = _named(bases, "Adadelta", "Adagrad", "Adamax", "Nadam")
    yield wrap(PortablePatch.TODAYS_OPTIMIZER_DEFAULTS, _init, on=classes)


def patches(bases: Sequence[type]) -> Iterator[Applied]:
    """Patches on the updates."""
    early = [cls for cls in _named(bases, "Adagrad") if hasattr(cls, "get_slot")]
    if early:
        yield wrap(PortablePatch.ADAGRAD_EPSILON, instead(_adagrad), on=early)
    yield wrap(PortablePatch.NADAM_PRODUCT, instead(_nadam))


def _init(init: Callable[..., None], optimizer: Optimizer, *args: Any, **kwargs: Any) -> None:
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


def _adagrad(optimizer: Optimizer, gradient: Tensor, variable: Variable, *_: Any, **__: Any) -> Any:
    total = optimizer.get_slot(variable, "accumulator").assign_add(tf.square(gradient))
    step = optimizer._decayed_lr(variable.dtype.base_dtype) * gradient
    return variable.assign_sub(step / tf.sqrt(total + optimizer.epsilon), read_value=False)


def _nadam(optimizer: Optimizer, gradient: Tensor, variable: Variable) -> None:
    dtype, at = variable.dtype, optimizer._index_dict[optimizer._var_key(variable)]
    beta_1, beta_2, rate, step = (
        tf.cast(each, dtype)
        for each in (
            optimizer.beta_1,
            optimizer.beta_2,
            optimizer.learning_rate,
            optimizer.iterations + 1,
        )
    )
    now, after = (beta_1 * (1 - 0.5 * 0.96**each) for each in (step, step + 1))
    factors = tf.gather(
        tf.cast(_PRODUCTS, dtype), tf.minimum(optimizer.iterations + 1, len(_PRODUCTS) - 1)
    )
    product = beta_1**step * factors
    optimizer._u_product.assign(tf.cast(product, optimizer._u_product.dtype))
    mean, square = optimizer._momentums[at], optimizer._velocities[at]
    mean.assign_add((gradient - mean) * (1 - beta_1))
    square.assign_add((tf.square(gradient) - square) * (1 - beta_2))
    ahead = after * mean / (1 - product * after) + (1 - now) * gradient / (1 - product)
    variable.assign_sub(rate * ahead / (tf.sqrt(square / (1 - beta_2**step)) + optimizer.epsilon))
