"""Save an optimizer's slots in the order in which a new one for the same model would make them.

Files list the slots without their weights. An optimizer that has met further weights later, or
those of another model, has them in another order.
"""

from __future__ import annotations

import contextlib
import copy
from typing import Any, Callable, Iterator

from tfcompat._common.state import PerThread, temporarily
from tfcompat._keras2 import shared_optimizers, weight_order
from tfcompat._keras2.shared_optimizers import BUILT, PLACES
from tfcompat._model_state.optimizer_state import OptimizerState
from tfcompat._platform.patching import Patches, Span
from tfcompat._platform.protocols import Model
from tfcompat._platform.tf import has, is_variable

_TRACKED = ("_self_unconditional_checkpoint_dependencies", "_self_unconditional_dependency_names")
_is_for_file = PerThread(False)


patches = Patches(Span.KERAS2, when="optimizers_build_once")


def is_for_file() -> bool:
    """Whether this thread is inside ``as_in_files``."""
    return _is_for_file.get()


@contextlib.contextmanager
def as_in_files(model: Model) -> Iterator[None]:
    """Have the model's optimizer list the slots of its trainable weights, inside a ``with``."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(weight_order.as_in_files())
        stack.enter_context(_is_for_file.set_to(True))
        optimizer: Any = getattr(model, "optimizer", None)
        if hasattr(getattr(optimizer, "inner_optimizer", optimizer), "update_step"):
            state, weights = OptimizerState(optimizer), model.trainable_variables
            met = list(getattr(state.optimizer, PLACES, ()))
            if met and weights and met != list(map(state.optimizer._var_key, weights)):
                with model.distribute_strategy.scope():
                    shared_optimizers.meet(state, weights)
                    stack.enter_context(_holding(state.optimizer, _as_new(state, weights)))
        yield


@contextlib.contextmanager
def _holding(optimizer: Any, attributes: dict[str, Any]) -> Iterator[None]:
    """Set attributes inside a ``with``, also for TensorFlow's checkpoints on Keras 2."""
    tracked = {name: copy.copy(vars(optimizer)[name]) for name in _TRACKED if not has.keras3}
    with temporarily(optimizer, **attributes, **tracked):
        for name in attributes.keys() - {PLACES} if tracked else ():
            setattr(optimizer, name, list(attributes[name]))
        yield


def _as_new(state: OptimizerState, weights: list[Any]) -> dict[str, Any]:
    """The attributes of an optimizer that was built for these weights, with the present slots."""
    optimizer = state.optimizer
    before, listed, places = dict(vars(optimizer)), optimizer._variables, getattr(optimizer, PLACES)
    count, positions = len(listed), [places[optimizer._var_key(each)] for each in weights]
    # Keras 3 adds to the very list that it has, and Keras 2's must not be seen to change.
    scratch = listed if has.keras3 else list(listed)
    try:
        vars(optimizer).update({BUILT: False, PLACES: {}}, _variables=scratch)
        vars(optimizer)["_self_setattr_tracking"] = False
        optimizer.build(list(weights))
        after, made = {**vars(optimizer), "_variables": listed}, list(scratch[count:])
    finally:
        del scratch[count:]
        vars(optimizer).clear()
        vars(optimizer).update(before)
    changed, present = {PLACES: after[PLACES]}, {}
    for name, new in after.items():
        old: Any = before.get(name)
        if is_variable(new) and new is not old:
            present[id(new)] = old
        elif isinstance(new, list) and new is not old and len(old or ()) == len(places):
            changed[name] = [old[at] for at in positions]
            present.update(zip(map(id, new), changed[name]))
    held = [each for name in changed if name != PLACES for each in before[name]]
    of_build = set(map(id, [*held, *present.values()]))
    scalars = [each for each in listed if id(each) not in of_build]
    changed["_variables"] = [*scalars, *(present.get(id(each), each) for each in made)]
    return changed


@patches.wrap(
    "tf.keras.Model.save_weights",
    reason="The same holds for its weights alone.",
    when="optimizers_build_once and not keras3",
)
@patches.wrap(
    "tf.keras.Model.save",
    "tf.keras.models.save_model",
    reason="An optimizer that has met further weights would be loaded with its slots mixed up.",
    order=1,
)
def _save_slots_in_order(save: Callable[..., Any], model: Model, *args: Any, **kwargs: Any) -> Any:
    with as_in_files(model):
        return save(model, *args, **kwargs)
