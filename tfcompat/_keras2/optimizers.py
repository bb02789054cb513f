"""What optimizers have lost, such as ``decay``, ``lr`` and ``minimize``."""

from __future__ import annotations

import functools
import inspect
import numbers
from typing import Any, Callable, List

from tfcompat._common.state import temporarily
from tfcompat._errors import InputError
from tfcompat._keras2 import slot_order
from tfcompat._keras2.ends import Fallback
from tfcompat._model_state import decay as decaying
from tfcompat._platform.meanings.scores import WRONG_DTYPE
from tfcompat._platform.patching import Classes, Patches, Span
from tfcompat._platform.protocols import Optimizer
from tfcompat._platform.tf import dense, has, nest, tf

_DECAY = "_tfcompat_decay"


patches = Patches(Span.KERAS2, when="optimizers_build_once")


class _Variables(List[Any]):
    def __call__(self) -> list[Any]:
        return list(self)


@patches.wrap(
    "tf.keras.optimizers.Optimizer._get_current_learning_rate",
    reason="A schedule of yours that fails on an integer step gets a float, as before 2.11.",
    when="keras3",
    classes=Classes.DEFINING_BASE,
)
def _float_step(get: Callable[[Any], Any], optimizer: Optimizer) -> Any:
    try:
        return get(optimizer)
    except WRONG_DTYPE:
        schedule = optimizer._learning_rate
        if not isinstance(schedule, tf.keras.optimizers.schedules.LearningRateSchedule):
            raise
        return schedule(tf.cast(optimizer.iterations, tf.float32))


@patches.wrap(
    "tf.keras.optimizers.Optimizer.{_build_learning_rate,_compute_current_learning_rate}",
    reason="The same, before Keras 3.",
    when="optimizers_build_once and not keras3",
    classes=Classes.DEFINING_BASE,
)
def _early_float_step(compute: Callable[..., Any], optimizer: Optimizer, *args: object) -> Any:
    try:
        return compute(optimizer, *args)
    except WRONG_DTYPE:
        with temporarily(optimizer, _iterations=tf.cast(optimizer.iterations, tf.float32)):
            return compute(optimizer, *args)


@patches.wrap(
    "tf.keras.optimizers.Optimizer.__init__",
    reason="Optimizers take `decay`, `lr`, and any number as the rate.",
    classes=Classes.LIBRARY_SUBCLASSES,
    link="https://github.com/tensorflow/tensorflow/issues/58831",
)
def _old_optimizer_arguments(
    init: Callable[..., None], optimizer: Optimizer, *args: object, **kwargs: Any
) -> None:
    decay = float(kwargs.pop("decay", None) or 0)
    if decay < 0:
        raise InputError(f"decay cannot be negative, as {decay} is.")
    if kwargs.get("epsilon", 0) is None:
        del kwargs["epsilon"]
    if list(inspect.signature(init).parameters)[1:2] == ["learning_rate"]:
        rates = [*args[:1], *(kwargs.pop(key) for key in ("learning_rate", "lr") if key in kwargs)]
        if rates and getattr(rates[-1], "name", None) == decaying.SCHEDULE and not has.keras3:
            rates, decay = [rates[-1].initial_learning_rate], rates[-1].decay_rate
        args = (*(float(r) if isinstance(r, numbers.Real) else r for r in rates[-1:]), *args[1:])
    init(optimizer, *args, **kwargs)
    if decay and not isinstance(optimizer, tf.keras.optimizers.Nadam):  # It always ignored this.
        vars(optimizer)[_DECAY] = decay


def _decay(optimizer: Optimizer) -> float:
    return vars(optimizer).get(_DECAY, 0.0)


@patches.wrap(
    "tf.keras.optimizers.Optimizer.get_config",
    reason="`decay` is one of the settings. In a file of 2.11 to 2.15, which would refuse it, a "
    "schedule stands for it.",
    classes=Classes.LIBRARY_SUBCLASSES,
)
def _save_decay(
    get_config: Callable[[Any], dict[str, Any]], optimizer: Optimizer
) -> dict[str, Any]:
    decay, config = _decay(optimizer), get_config(optimizer)
    is_number = isinstance(config.get("learning_rate"), numbers.Real)
    if decay and is_number and slot_order.is_for_file() and not has.keras3:
        config.pop("decay", None)
        return decaying.as_schedule(config, decay)
    is_scheduled = decaying.SCHEDULE in str(config.get("learning_rate"))
    return {**config, **({"decay": decay} if decay and not is_scheduled else {})}


@patches.add("tf.keras.optimizers.Optimizer._decayed_lr", reason="Callbacks log it.")
def _decayed_rate(optimizer: Optimizer, var_dtype: object) -> Any:
    return decaying.decayed(optimizer, optimizer.decay, optimizer.learning_rate, var_dtype)


@patches.wrap(
    "tf.keras.optimizers.Optimizer._backend_update_step",
    reason="The rate is divided by `1 + decay * iterations`.",
    when="keras3",
    classes=Classes.DEFINING_BASE,
)
@patches.wrap(
    "tf.keras.optimizers.Optimizer._update_step",
    reason="The same, before Keras 3.",
    when="optimizers_build_once and not keras3",
    classes=Classes.DEFINING_BASE,
)
def _decay_in_update(update: Callable[..., Any], optimizer: Optimizer, *args: object) -> Any:
    return decaying.update(
        optimizer, _decay(optimizer), functools.partial(update, optimizer), *args
    )


@patches.wrap(
    "tf.keras.optimizers.Optimizer._backend_update_step",
    reason="The gradients of an embedding's row that occurs several times are added up first.",
    when="keras3",
    classes=Classes.DEFINING_BASE,
)
def _sum_repeated_rows(
    update: Callable[..., Any], optimizer: Optimizer, gradients: Any, *args: object
) -> Any:
    is_linear = type(optimizer) is tf.keras.optimizers.SGD and not optimizer.momentum
    sums_itself = "update_step" in vars(optimizer)  # It is a loaded or a legacy one.
    return update(optimizer, gradients if is_linear or sums_itself else dense(gradients), *args)


def _set_rate(optimizer: Optimizer, rate: object) -> None:
    optimizer.learning_rate = rate


@patches.add(
    "tf.keras.optimizers.Optimizer.minimize",
    reason="It computes the gradients and applies them.",
    when="keras3",
)
def _minimize(optimizer: Optimizer, loss: Any, var_list: Any, tape: Any = None) -> Any:
    if tape is None and not callable(loss):
        raise InputError("minimize needs the loss as a function, or the tape that recorded it.")
    tape = tape or tf.GradientTape()
    if callable(loss):
        with tape:
            loss = loss()
    variables = nest.flatten(var_list() if callable(var_list) else var_list)
    return optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables))


@patches.add(
    "tf.keras.optimizers.Optimizer.decay", reason="Callbacks read it.", descriptor=Fallback
)
def _read_decay(optimizer: Optimizer) -> float:
    return _decay(optimizer)


@patches.add(
    "tf.keras.optimizers.Optimizer.lr",
    reason="It is another name for `learning_rate`.",
    when="keras3",
    descriptor=functools.partial(property, fset=_set_rate),
)
def _rate_as_lr(optimizer: Optimizer) -> Any:
    return optimizer.learning_rate


@patches.add(
    "tf.keras.optimizers.Optimizer.get_weights", reason="It gives what `set_weights` takes."
)
def _optimizer_weights(optimizer: Optimizer) -> list[Any]:
    return [variable.numpy() for variable in optimizer._variables]


@patches.wrap(
    "tf.keras.optimizers.Optimizer.variables",
    reason="It may be called.",
    when="keras3",
    classes=Classes.DEFINING_BASE,
)
def _variables_as_method(get: Callable[[Any], list[Any]], optimizer: Optimizer) -> _Variables:
    return _Variables(get(optimizer))
