"""What optimizers have lost, such as ``decay``, ``lr`` and ``minimize``."""

from __future__ import annotations

import inspect
import numbers
from typing import Any, Callable, Iterator, List

from tfcompat._common.state import temporarily
from tfcompat._errors import InputError
from tfcompat._keras2.ends import Fallback
from tfcompat._platform.patching import Applied, Keras2Patch, provide, wrap
from tfcompat._platform.tf import nest, tf

_DECAY = "_tfcompat_decay"
_WRONG_DTYPE = (TypeError, ValueError, tf.errors.InvalidArgumentError)


def patches() -> Iterator[Applied]:
    """Patches on the optimizers that came with 2.11, and on Keras 3's."""
    yield wrap(Keras2Patch.OLD_OPTIMIZER_ARGUMENTS, _init)
    yield wrap(Keras2Patch.SAVE_DECAY, _get_config)
    yield provide(Keras2Patch.READ_DECAY, Fallback(_decay))
    yield provide(Keras2Patch.DECAYED_RATE, _decayed_lr)
    yield wrap(Keras2Patch.DECAY_IN_UPDATE, _update_all)
    yield wrap(Keras2Patch.DECAY_IN_EACH_UPDATE, _update_one)
    yield provide(Keras2Patch.RATE_AS_LR, property(lambda it: it.learning_rate, _set_rate))
    yield provide(Keras2Patch.MINIMIZE, _minimize)
    yield wrap(Keras2Patch.FLOAT_STEP, _current_rate)
    yield wrap(Keras2Patch.EARLY_FLOAT_STEP, _early_rate)
    yield provide(Keras2Patch.OPTIMIZER_WEIGHTS, lambda it: [v.numpy() for v in it._variables])
    yield wrap(Keras2Patch.VARIABLES_AS_METHOD, lambda get, it: _Variables(get(it)))


class _Variables(List[Any]):
    def __call__(self) -> list[Any]:
        return list(self)


def _current_rate(get: Callable[[Any], Any], optimizer: Any) -> Any:
    try:
        return get(optimizer)
    except _WRONG_DTYPE:
        schedule = optimizer._learning_rate
        if not isinstance(schedule, tf.keras.optimizers.schedules.LearningRateSchedule):
            raise
        return schedule(tf.cast(optimizer.iterations, tf.float32))


def _early_rate(compute: Callable[..., Any], optimizer: Any, *args: Any) -> Any:
    try:
        return compute(optimizer, *args)
    except _WRONG_DTYPE:
        with temporarily(optimizer, _iterations=tf.cast(optimizer.iterations, tf.float32)):
            return compute(optimizer, *args)


def _init(init: Callable[..., None], optimizer: Any, *args: Any, **kwargs: Any) -> None:
    decay = float(kwargs.pop("decay", None) or 0)
    if decay < 0:
        raise InputError(f"decay cannot be negative, as {decay} is.")
    if kwargs.get("epsilon", 0) is None:
        del kwargs["epsilon"]
    if list(inspect.signature(init).parameters)[1:2] == ["learning_rate"]:
        rates = [*args[:1], *(kwargs.pop(key) for key in ("learning_rate", "lr") if key in kwargs)]
        args = (*(float(r) if isinstance(r, numbers.Real) else r for r in rates[-1:]), *args[1:])
    init(optimizer, *args, **kwargs)
    if decay and not isinstance(optimizer, tf.keras.optimizers.Nadam):  # It always ignored this.
        vars(optimizer)[_DECAY] = decay


def _decay(optimizer: Any) -> float:
    return vars(optimizer).get(_DECAY, 0.0)


def _get_config(get_config: Callable[[Any], dict[str, Any]], optimizer: Any) -> dict[str, Any]:
    decay = _decay(optimizer)
    return {**get_config(optimizer), **({"decay": decay} if decay else {})}


def _decayed(optimizer: Any, rate: Any, dtype: Any = "float32") -> Any:
    steps = tf.cast(optimizer.iterations, dtype)
    return tf.cast(rate, dtype) / (1 + _decay(optimizer) * steps)


def _decayed_lr(optimizer: Any, var_dtype: Any) -> Any:
    return _decayed(optimizer, optimizer.learning_rate, var_dtype)


def _update_all(
    update: Callable[..., None], optimizer: Any, gradients: Any, variables: Any, rate: Any
) -> None:
    update(
        optimizer, gradients, variables, _decayed(optimizer, rate) if _decay(optimizer) else rate
    )


def _update_one(update: Callable[..., Any], optimizer: Any, *args: Any) -> Any:
    if not _decay(optimizer):
        return update(optimizer, *args)
    with temporarily(optimizer, _learning_rate=_decayed(optimizer, optimizer.learning_rate)):
        return update(optimizer, *args)


def _set_rate(optimizer: Any, rate: Any) -> None:
    optimizer.learning_rate = rate


def _minimize(optimizer: Any, loss: Any, var_list: Any, tape: Any = None) -> Any:
    if tape is None and not callable(loss):
        raise InputError("minimize needs the loss as a function, or the tape that recorded it.")
    tape = tape or tf.GradientTape()
    if callable(loss):
        with tape:
            loss = loss()
    variables = nest.flatten(var_list() if callable(var_list) else var_list)
    return optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables))
