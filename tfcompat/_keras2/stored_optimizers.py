"""An optimizer's state in a TensorFlow checkpoint. It is written as 2.11 to 2.15 wrote it."""

from __future__ import annotations

import logging
from typing import Any

from tfcompat._keras2 import shared_optimizers
from tfcompat._keras2.stored_objects import Stored
from tfcompat._loading.weights import assign
from tfcompat._model_state import layer_paths
from tfcompat._model_state.optimizer_state import OptimizerState
from tfcompat._platform.protocols import Model, Optimizer
from tfcompat._platform.slots import SLOTS
from tfcompat._platform.tf import tf

#: A variable of ours. It tells which of the model's weights the items of each list belong to.
_PLACES = "tfcompat_places"
#: The attributes that each scalar has had, with the one that is written first.
_SCALARS = {
    "iterations": ("_iterations", "iter"),
    "learning_rate": ("_learning_rate",),
    "momentum_product": ("_u_product", "momentum_cache"),
    "loss_scale": ("current_loss_scale",),
    "finite_steps": ("good_steps",),
}


def _list_name(state: OptimizerState, slot: str) -> str:
    name = SLOTS.get(state.kind, {}).get(slot, slot)
    return name if state.kind == "SGD" else f"_{name}"


def tracked(optimizer: Optimizer, model: Model) -> Any:
    """An object that holds what the optimizer has learnt of this model's weights."""
    state, node = OptimizerState(optimizer), tf.train.Checkpoint()
    for name, variable in state.scalars().items():
        setattr(node, _SCALARS[name][0], variable.value)
    places = {id(each.variable): at for at, each in enumerate(layer_paths.weights(model))}
    known: list[Any] = [(places.get(id(each)), state.slots(each)) for each in model.weights]
    known = [(at, slots) for at, slots in known if slots and at is not None]
    for name in known[0][1] if known else ():
        setattr(node, _list_name(state, name), [slots[name].value for _, slots in known])
    if known:
        setattr(node, _PLACES, tf.Variable([at for at, _ in known], dtype=tf.int64))
    return node


def restore(
    optimizer: Optimizer, stored: Stored, model: Model, weights: list[tuple[Any, Stored]]
) -> None:
    """Restore what both optimizers have, for the weights that were restored."""
    stored = stored.child("base_optimizer") or stored
    state = OptimizerState(optimizer)
    by_weight = stored.slots()
    if by_weight:
        met = {at for at, _ in by_weight}
        trained = [weight for weight, each in weights if each.at in met]
    else:
        trained = _owners_of_lists(stored, state, model)
    restored = {id(weight): each.at for weight, each in weights}
    wanted = [each for each in trained if id(each) in restored and each.trainable]
    with model.distribute_strategy.scope():
        shared_optimizers.meet(state, wanted)
    pairs, lists = [], {}
    for position, weight in enumerate(trained):
        for name, slot in (state.slots(weight) or {}).items() if id(weight) in restored else ():
            if name not in lists:
                lists[name] = _items(stored, _list_name(state, name))
            listed = lists[name][position:]
            pairs.append(
                (slot, listed[0] if listed else by_weight.get((restored[id(weight)], name)))
            )
    for name, variable in state.scalars().items():
        found = next(filter(None, map(stored.child, _SCALARS[name])), None)
        pairs.append((variable, found and found.array))
    assign([(variable, array) for variable, array in pairs if array is not None])


def _items(stored: Stored, name: str) -> list[Any]:
    found = stored.child(name)
    return found.items() if found else []


def _owners_of_lists(stored: Stored, state: OptimizerState, model: Model) -> list[Any]:
    """The weight to which each item of the stored lists of slots belongs."""
    places = stored.child(_PLACES)
    if places:
        weights = [each.variable for each in layer_paths.weights(model)]
        choices = [[weights[at] for at in places.array.read() if at < len(weights)]]
    else:  # Keras 2 listed the trainable weights of the model, or of a model within it.
        models = [each for each in model._flatten_layers() if isinstance(each, tf.keras.Model)]
        lists = (each.trainable_weights for each in models)
        choices = list({tuple(map(id, each)): each for each in lists}.values())
    names = (_list_name(state, name) for name in SLOTS.get(state.kind, ()))
    first = next(filter(None, (_items(stored, name) for name in names)), None)
    if first is None:
        return choices[0] if places else []
    shapes = [array.shape for array in first]
    fitting = [each for each in choices if [tuple(weight.shape) for weight in each] == shapes]
    if len(fitting) != 1:
        logging.getLogger("tfcompat").warning(
            "%s has the optimizer's state for other weights than those that are trainable, so "
            "the optimizer's averages start anew.",
            stored.prefix,
        )
    return fitting[0] if len(fitting) == 1 else []
