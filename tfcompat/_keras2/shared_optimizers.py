"""One optimizer for several models. It is built again for new variables, and keeps its slots."""

from __future__ import annotations

from typing import Any, Callable, Sequence

from tfcompat._model_state.optimizer_state import OptimizerState
from tfcompat._platform.patching import Classes, Patches, Span
from tfcompat._platform.protocols import Optimizer
from tfcompat._platform.tf import has, is_variable, tf

#: The attributes that say whether it is built, and where in its lists each variable's slots are.
BUILT, PLACES = (
    ("built", "_trainable_variables_indices") if has.keras3 else ("_built", "_index_dict")
)


patches = Patches(Span.KERAS2, when="keras3")


@patches.wrap(
    "tf.keras.optimizers.Optimizer._check_variables_are_known",
    reason="One optimizer may train several models.",
    classes=Classes.DEFINING_BASE,
)
def _meet_new_variables(
    check: Callable[..., None], optimizer: Optimizer, variables: Sequence[Any]
) -> None:
    _build_for_new(optimizer, variables)
    check(optimizer, variables)


@patches.wrap(
    "tf.keras.optimizers.Optimizer.apply_gradients",
    reason="One optimizer may train several models.",
    when="optimizers_build_once and not keras3",
)
def _apply_to_new_variables(
    apply: Callable[..., Any],
    optimizer: Optimizer,
    grads_and_vars: Any,
    *args: object,
    **kwargs: object,
) -> Any:
    pairs = list(grads_and_vars)
    if getattr(optimizer, BUILT, False):
        _build_for_new(optimizer, [variable for _, variable in pairs])
    return apply(optimizer, pairs, *args, **kwargs)


def meet(state: OptimizerState, variables: Sequence[Any]) -> None:
    """Have an optimizer make its slots for those of the weights that have none yet."""
    state.storage.build(variables)
    if variables:
        _build_for_new(state.optimizer, variables)


def _build_for_new(optimizer: Optimizer, variables: Sequence[Any]) -> None:
    places = dict(getattr(optimizer, PLACES))
    new = {optimizer._var_key(each): each for each in variables}
    new = {key: each for key, each in new.items() if key not in places}
    if not new:
        return
    before = dict(vars(optimizer))
    setattr(optimizer, BUILT, False)
    with tf.init_scope():
        optimizer.build(list(new.values()))
    setattr(optimizer, BUILT, True)
    for name, old in before.items():
        made = vars(optimizer)[name]
        if made is old or name == PLACES:
            continue
        if isinstance(old, list):
            setattr(optimizer, name, [*old, *made])
        elif isinstance(old, dict):
            setattr(optimizer, name, {**old, **made})
        elif is_variable(old):  # It belongs to no single variable, as Nadam's product of momenta.
            optimizer._variables[:] = [each for each in optimizer._variables if each is not made]
            setattr(optimizer, name, old)
    setattr(optimizer, PLACES, {key: at for at, key in enumerate([*places, *new])})
