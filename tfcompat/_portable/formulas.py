"""Today's formulas for what Keras 2 computes otherwise, for portable mode."""

from __future__ import annotations

from typing import Any, Callable, Iterator, Sequence

from tfcompat._platform.libraries import is_library
from tfcompat._platform.patching import Applied, Patch, subclasses, wrap
from tfcompat._platform.protocols import Optimizer, Tensor, Variable
from tfcompat._platform.tf import dims, is_tensor, tf


def patches(optimizer_bases: Sequence[type]) -> Iterator[Applied]:
    """Patches on RMSprop and on the cross-entropies."""
    early_rmsprops = [
        cls
        for base in optimizer_bases
        for cls in subclasses(base)
        if cls.__name__ == "RMSprop" and is_library(cls.__module__) and hasattr(cls, "get_slot")
    ]
    yield wrap(Patch.RMSPROP_EPSILON, _rmsprop, on=early_rmsprops)
    yield wrap(Patch.CROSS_ENTROPY_FROM_LOGITS, _from_logits)


def _rmsprop(
    update: Callable[..., Any],
    optimizer: Optimizer,
    gradient: Tensor,
    variable: Variable,
    *args: Any,
    **kw: Any,
) -> Any:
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


def _from_logits(
    crossentropy: Callable[..., Any],
    target: Tensor,
    output: Tensor,
    from_logits: bool = False,
    **kw: Any,
) -> Any:
    binary = crossentropy.__name__.startswith("binary")
    logits = None if from_logits or kw.get("axis", -1) != -1 else _logits(output, binary)
    if logits is None:
        return crossentropy(target, output, from_logits, **kw)
    return crossentropy(target, logits, True, **kw)


def _logits(output: Tensor, binary: bool) -> Any:
    if not is_tensor(output) or hasattr(output, "numpy"):
        return None
    op = output.op
    while op.type == "Identity":
        op = op.inputs[0].op
    if op.type == ("Sigmoid" if binary else "Softmax"):
        return op.inputs[0]
    if op.type == "RealDiv" and not binary:  # A softmax over more than two axes.
        top, bottom = op.inputs
        is_sum = bottom.op.type == "Sum" and bottom.op.inputs[0] is top
        if is_sum and top.op.type == "Exp" and (dims(bottom) or [0])[-1] == 1:
            return top.op.inputs[0]
    return None
