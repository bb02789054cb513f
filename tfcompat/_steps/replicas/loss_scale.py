"""Loss scaling under float16, for steps that were written without it.

Small gradients would vanish in float16. Worse, Keras 3 divides them by the scale whether or not the
loss was scaled. These patches exist only after ``set_precision`` has chosen float16.
"""

from __future__ import annotations

from typing import Any, Callable, Iterator

from tfcompat._common.notices import warn_once
from tfcompat._common.state import temporarily
from tfcompat._errors import InputError
from tfcompat._platform import replica_context
from tfcompat._platform.generations import framework
from tfcompat._platform.patching import Applied, Classes, Patches, Span
from tfcompat._platform.protocols import Model, Optimizer, Tape
from tfcompat._platform.replica_context import Replica
from tfcompat._platform.tf import has, is_variable, nest, tf
from tfcompat._steps.replicas.gradients import scaled

_noting = Patches(Span.TRACE, on=lambda: [framework.loss_scaler_class()])
_scaling = Patches(Span.TRACE)


def patches() -> Iterator[Applied]:
    """For any step: note whether it scales, and see that its update has the right size."""
    if framework.policy == "mixed_float16":
        yield _noting.applied()
        yield framework.before_applying(_apply)


def step_patches(model: Model) -> Iterator[Applied]:
    """For a ``train_step``, whose optimizer we know if the model has only one."""
    if framework.policy == "mixed_float16" and framework.scales_loss(model.optimizer):
        bases = tuple(framework.optimizer_classes())
        if all(v is model.optimizer for v in vars(model).values() if isinstance(v, bases)):
            yield _scaling.applied(optimizer=model.optimizer)


@_noting.wrap(
    "<LossScaleOptimizer>.scale_loss",
    reason="A step that scales its own loss must not get it scaled again.",
    when="keras3",
    classes=Classes.ALL_SUBCLASSES,
)
@_noting.wrap(
    "<LossScaleOptimizer>.get_scaled_loss",
    reason="The same, in Keras 2.",
    when="mixed_precision and not keras3",
    classes=Classes.ALL_SUBCLASSES,
)
def _note_scale_loss(scale: Callable[..., Any], *args: object, **kwargs: object) -> Any:
    replica = replica_context.current()
    if replica is not None:
        replica.scales_loss = True
    return scale(*args, **kwargs)


def _factor(optimizer: Optimizer, replica: Replica) -> Any:
    with temporarily(replica, scales_loss=True):
        return getattr(optimizer, framework.scaling_method)(tf.constant(1.0))


@_scaling.wrap(
    "tf.GradientTape.gradient",
    reason="In float16, small gradients vanish unless the loss is scaled.",
    when="mixed_precision",
)
def _scaled_gradient(
    optimizer: Optimizer,
    gradient: Callable[..., Any],
    tape: Tape,
    target: object,
    sources: object,
    output_gradients: object = None,
    *args: object,
    **kwargs: object,
) -> Any:
    replica = replica_context.current()
    if replica is None or replica.scales_loss or not all(map(is_variable, nest.flatten(sources))):
        return gradient(tape, target, sources, output_gradients, *args, **kwargs)
    factor, targets = _factor(optimizer, replica), nest.flatten(target)
    given = [None] * len(targets) if output_gradients is None else nest.flatten(output_gradients)
    seeds = [scaled(tf.ones_like(t) if g is None else g, factor) for t, g in zip(targets, given)]
    replica.scaled_for = optimizer
    gradients = gradient(tape, targets, nest.flatten(sources), seeds, *args, **kwargs)
    return nest.pack_sequence_as(sources, [scaled(each, 1 / factor) for each in gradients])


def _apply(
    optimizer: Optimizer, gradients: list[Any], _: object, apply: Callable[[Any], Any], summed: bool
) -> Any:
    replica = replica_context.current()
    if replica is None or replica.scales_loss:
        return apply(gradients)
    if replica.scaled_for is None:
        _warn()
    elif replica.scaled_for is not optimizer:  # It would not skip a gradient that has overflowed.
        raise InputError(
            "Under float16 the loss is scaled for model.optimizer, but train_step uses another "
            "one. Make that one an attribute of the model, or pass it to compile."
        )
    if has.keras3 and framework.scales_loss(optimizer):
        gradients = [scaled(each, _factor(optimizer, replica)) for each in gradients]
    with temporarily(replica, scales_loss=True):  # It goes on to the optimizer that it wraps.
        return apply(gradients)


def _warn() -> None:
    warn_once(
        "This step trains in float16 without scaling its loss, so small gradients become zero. Use "
        f"a tf.keras.mixed_precision.LossScaleOptimizer, and call its {framework.scaling_method}."
    )
