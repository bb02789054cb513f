"""Have a loaded optimizer update as in the Keras that saved it. The formulas changed in 2.11."""

from __future__ import annotations

import contextlib
import functools
from typing import Any, Callable, Iterator

from tfcompat._model_state.optimizer_state import OptimizerState
from tfcompat._platform import seeds
from tfcompat._platform.meanings import updates
from tfcompat._platform.meanings.rules import give
from tfcompat._platform.protocols import Tensor, Variable
from tfcompat._platform.tf import dense, tf
from tfcompat._portable import optimizers as portable

#: The name of an optimizer from ``optimizers.legacy`` on Keras 3 begins so. Saved models hold it.
LEGACY = "tfcompat_legacy_"
#: The pace of Nadam's schedule before 2.11, by default.
EARLIER_PACE = 0.004


def _differs_in_unused_rows(optimizer: Any) -> bool:
    """From 1.14 to 2.10, these passed over the rows of a table that a batch had not looked up."""
    kind = type(optimizer).__name__
    if kind == "SGD":
        return bool(
            optimizer.momentum if hasattr(optimizer, "update_step") else optimizer._momentum
        )
    return kind in ("RMSprop", "Adadelta", "Adamax", "Nadam")


def give_earlier(optimizer: Any, nadam_pace: float = EARLIER_PACE, skips_rows: bool = True) -> None:
    """Have an optimizer from 2.11 on follow the formulas before it."""
    give(optimizer, "update_step", functools.partial(_earlier_step, nadam_pace, skips_rows))


def _earlier_step(
    nadam_pace: float,
    skips_rows: bool,
    update: Callable[..., Any],
    optimizer: Any,
    gradient: Any,
    variable: Variable,
    *passed_rate: object,
) -> None:
    if seeds.is_portable():
        update(optimizer, gradient, variable, *passed_rate)
        return
    kind, gradient = type(optimizer).__name__, updates.summed_by_row(gradient)
    rate = tf.cast(passed_rate[0] if passed_rate else optimizer.learning_rate, variable.dtype)
    slots = OptimizerState(optimizer).slots(variable) or {}
    is_sparse = isinstance(gradient, tf.IndexedSlices)
    rows = (
        gradient.indices
        if is_sparse and skips_rows and _differs_in_unused_rows(optimizer)
        else None
    )
    if kind in ("RMSprop", "Adagrad") and not getattr(optimizer, "momentum", 0):
        (gradient,) = dense([gradient])
        root = tf.sqrt(_second_moment(optimizer, slots, gradient))
        variable.assign_sub(rate * gradient / (root + optimizer.epsilon))
    elif kind == "Nadam":
        with _only_in(rows, [variable]):
            portable.update_by_nadam(optimizer, dense([gradient])[0], variable, rate, nadam_pace)
    else:
        with _only_in(rows, [variable, *slots.values()]):
            update(optimizer, gradient, variable, *passed_rate)


def _second_moment(optimizer: Any, slots: dict[str, Any], gradient: Tensor) -> Any:
    """Add a gradient to the slots of Adagrad or RMSprop, and give what the root is taken of."""

    def kept(name: str, old_share: float, new_share: float, value: Tensor) -> Any:
        result = old_share * tf.convert_to_tensor(slots[name]) + new_share * value
        slots[name].assign(result)
        return result

    if "accumulator" in slots:
        return kept("accumulator", 1, 1, tf.square(gradient))
    shares = optimizer.rho, 1 - optimizer.rho
    squares = kept("rms", *shares, tf.square(gradient))
    return squares - tf.square(kept("mg", *shares, gradient)) if optimizer.centered else squares


@contextlib.contextmanager
def _only_in(rows: Tensor | None, tables: list[Any]) -> Iterator[None]:
    """Undo what a ``with`` changes in the other rows of the tables."""
    before = [] if rows is None else [tf.identity(tf.convert_to_tensor(each)) for each in tables]
    yield
    for table, old in zip(tables, before):
        new = tf.gather(tf.convert_to_tensor(table), rows)
        table.assign(tf.tensor_scatter_nd_update(old, tf.expand_dims(rows, -1), new))


def give_later(optimizer: Any) -> None:
    """Have an optimizer before 2.11 follow the formulas after it."""
    kind = type(optimizer).__name__
    if kind == "RMSprop":
        give(optimizer, "_resource_apply_dense", portable.rmsprop_with_epsilon_under_root)
    elif kind == "Adagrad":
        give(optimizer, "_resource_apply_dense", _later_adagrad)
    if kind == "Adagrad" or _differs_in_unused_rows(optimizer):
        give(optimizer, "_resource_apply_sparse_duplicate_indices", _in_all_rows)


def _later_adagrad(_: object, *args: Any, **kwargs: Any) -> Any:
    return portable.adagrad_with_epsilon_under_root(*args, **kwargs)


def _in_all_rows(
    _: object, optimizer: Any, values: Tensor, variable: Variable, rows: Tensor, **kwargs: Any
) -> Any:
    gradient = tf.math.unsorted_segment_sum(values, rows, tf.shape(variable)[0])
    return optimizer._resource_apply_dense(gradient, variable, **kwargs)
