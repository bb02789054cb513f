"""Divide an optimizer's rate by ``1 + decay * iterations``, as Keras did up to 2.10.

The rate itself stays as it is, so callbacks can read and set it.
"""

from __future__ import annotations

import functools
from typing import Any, Callable

from tfcompat._common.state import temporarily
from tfcompat._platform.protocols import Optimizer, Tensor
from tfcompat._platform.tf import has, tf

#: The name of a schedule that stands for a rate and its decay in a file.
SCHEDULE = "tfcompat_decay"


def decayed(optimizer: Optimizer, decay: float, rate: object, dtype: object = "float32") -> Tensor:
    """Compute the rate of the next step."""
    return tf.cast(rate, dtype) / (1 + decay * tf.cast(optimizer.iterations, dtype))


def update(optimizer: Optimizer, decay: float, original: Callable[..., Any], *args: object) -> Any:
    """Make an update with the decayed rate. Keras 3 passes the rate last."""
    if not decay:
        return original(*args)
    if has.keras3:
        return original(*args[:-1], decayed(optimizer, decay, args[-1]))
    with temporarily(optimizer, _learning_rate=decayed(optimizer, decay, optimizer.learning_rate)):
        return original(*args)


def give(optimizer: Optimizer, decay: float) -> None:
    """Let one optimizer decay without any patch. It is saved in a form that plain Keras opens."""
    name = "_backend_update_step" if has.keras3 else "_update_step"
    own: dict[str, Any] = {"decay": decay}
    own[name] = functools.partial(update, optimizer, decay, getattr(optimizer, name))
    if not callable(optimizer._learning_rate):
        own["get_config"] = functools.partial(_config_with_schedule, optimizer, decay)
        own["save_own_variables"] = functools.partial(_save_without_rate, optimizer)
    vars(optimizer).update(own)


def _config_with_schedule(optimizer: Optimizer, decay: float) -> dict[str, Any]:
    return as_schedule(type(optimizer).get_config(optimizer), decay)


def as_schedule(config: dict[str, Any], decay: float) -> dict[str, Any]:
    """An optimizer's config, with a schedule that does the work of ``decay``."""
    schedules = tf.keras.optimizers.schedules
    schedule = schedules.InverseTimeDecay(float(config["learning_rate"]), 1, decay, name=SCHEDULE)
    return {**config, "learning_rate": schedules.serialize(schedule)}


def _save_without_rate(optimizer: Optimizer, store: Any) -> None:
    """Leave out the rate's variable, which an optimizer with a schedule does not have."""
    variables = (each for each in optimizer.variables if each is not optimizer._learning_rate)
    for at, variable in enumerate(variables):
        store[str(at)] = variable.numpy()
