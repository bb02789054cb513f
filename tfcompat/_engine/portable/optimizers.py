"""Updates by today's formulas, with dense gradients."""

from __future__ import annotations

import functools
from typing import Any, Callable, Iterator

from tfcompat._backend.generations import framework
from tfcompat._backend.libraries import is_library
from tfcompat._backend.patching import Hook, replace, subclasses, wrap
from tfcompat._backend.tf import dense, private, tf
from tfcompat._engine.portable.uncovered import warn

#: Their formulas, once mended here, and their defaults are the same on all releases that have them.
_COVERED = ("SGD", "Adam", "AdamW", "RMSprop")


def hooks() -> Iterator[Hook]:
    """Hooks on all optimizers, and on the generations of RMSprop that add epsilon to the root."""
    yield from framework.apply_hooks(_apply)
    for cls in {cls for base in framework.optimizer_classes() for cls in subclasses(base)}:
        if cls.__name__ == "RMSprop" and is_library(cls.__module__):
            if "_resource_apply_dense" in vars(cls):
                yield wrap(cls, "_resource_apply_dense", _rmsprop)
            elif "get_updates" in vars(cls):
                yield wrap(cls, "get_updates", _oldest_rmsprop)


def _apply(
    optimizer: Any, gradients: list[Any], _: Any, apply: Callable[[Any], Any], summed: bool
) -> Any:
    """Releases skip an embedding's unused rows, or update a repeated one several times."""
    name = type(optimizer).__name__
    if name not in _COVERED and not name.startswith(("LossScale", "TFOptimizer")):
        warn(f"{name}'s formula or defaults differ between releases. Use SGD, Adam or RMSprop.")
    return apply(dense(gradients))


def _rmsprop(
    update: Callable[..., Any], optimizer: Any, gradient: Any, variable: Any, *args: Any, **kw: Any
) -> Any:
    if optimizer._momentum:  # Then a kernel does it, and has epsilon under the root.
        return update(optimizer, gradient, variable, *args, **kw)
    dtype = variable.dtype.base_dtype
    rho = optimizer._get_hyper("rho", dtype)

    def averaged(name: str, value: Any) -> Any:
        slot = optimizer.get_slot(variable, name)
        return slot.assign(rho * slot + (1 - rho) * value)

    variance = tf.convert_to_tensor(averaged("rms", tf.square(gradient)))
    if optimizer.centered:
        variance -= tf.square(averaged("mg", gradient))
    step = optimizer._decayed_lr(dtype) * gradient / tf.sqrt(variance + optimizer.epsilon)
    return variable.assign_sub(step, read_value=False)


def _oldest_rmsprop(get_updates: Callable[..., Any], optimizer: Any, *args: Any, **kw: Any) -> Any:
    root = functools.partial(_root, optimizer.epsilon)
    with replace(private("keras.backend"), "sqrt", root), replace(optimizer, "epsilon", 0.0):
        return get_updates(optimizer, *args, **kw)


def _root(epsilon: float, value: Any) -> Any:
    return tf.sqrt(value + epsilon)
