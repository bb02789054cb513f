"""``save_weights`` and ``load_weights`` with TensorFlow checkpoints that both Kerases read."""

from __future__ import annotations

import functools
import logging
import os
from typing import Any, Iterator

from tfcompat._errors import CheckpointError
from tfcompat._keras2 import building, stored_optimizers
from tfcompat._keras2.object_graph import Node, graph_of
from tfcompat._keras2.stored_objects import Stored
from tfcompat._loading.weights import assign
from tfcompat._model_state import layer_paths
from tfcompat._model_state.vocabularies import outdate_steps
from tfcompat._platform.protocols import Model
from tfcompat._platform.tf import is_variable, tf

_NUMBERED, _WAITING = "layer_with_weights-{}", "_tfcompat_waiting_optimizer"


def write(model: Model, prefix: str, options: object) -> None:
    """Write a checkpoint, and name it as the latest in its folder."""
    made: dict[int, Any] = {}

    def tracked(part: Any) -> Any:
        if isinstance(part, Node):
            if id(part) not in made:
                made[id(part)] = tf.train.Checkpoint()
                numbered = {_NUMBERED.format(at): each for at, each in enumerate(part.numbered)}
                for name, each in {**numbered, **part}.items():
                    setattr(made[id(part)], name, tracked(each))
            return made[id(part)]
        if isinstance(part, dict):
            return {name: tracked(each) for name, each in part.items()}
        if isinstance(part, list):
            return list(map(tracked, part))
        if part is None or is_variable(part):
            return None if part is None else part.value
        return stored_optimizers.tracked(part, model)

    tracked(graph_of(model)).write(prefix, options=options)
    tf.__internal__.train.update_checkpoint_state(
        os.path.dirname(prefix), prefix, [prefix], save_relative_paths=True
    )


class Status:
    """What ``load_weights`` returns. Its checks pass until a model without weights is built."""

    def __init__(self) -> None:
        self.missing: list[str] = []
        self.unused: list[str] = []

    def expect_partial(self) -> Status:
        """Do nothing, since values that no weight takes cause no warning."""
        return self

    assert_nontrivial_match = expect_partial

    def assert_existing_objects_matched(self) -> Status:
        """Raise an ``AssertionError`` if a weight found no value."""
        if self.missing:
            raise AssertionError(f"These weights found no value: {', '.join(self.missing)}.")
        return self

    def assert_consumed(self) -> Status:
        """Raise it also if the checkpoint has a weight that the model lacks."""
        if self.unused:
            raise AssertionError(f"No weight took these values: {', '.join(self.unused)}.")
        return self.assert_existing_objects_matched()


def read(model: Model, prefix: str, skip_mismatch: bool) -> Status:
    """Restore the weights and the optimizers. A model that is not built gets them later."""
    status = Status()
    restore = functools.partial(_restore, model, Stored.root(prefix), skip_mismatch, status)
    if model.built:
        restore()
    else:
        building.when_built(model, restore)
    return status


def _restore(model: Model, root: Stored, skip_mismatch: bool, status: Status) -> None:
    pairs = list(_pairs(graph_of(model), root, set()))
    values = {id(part): stored for part, stored in pairs if is_variable(part)}
    if model.weights and not values:
        raise CheckpointError(
            f"{root.prefix} has none of {model.name}'s weights. Load it into the model that saved "
            "it."
        )
    fitting = [
        (weight, values[id(weight)])
        for weight in model.weights
        if id(weight) in values and values[id(weight)].array.shape == tuple(weight.shape)
    ]
    found = {id(weight) for weight, _ in fitting}
    status.missing = [weight.path for weight in model.weights if id(weight) not in found]
    status.unused = root.weights_besides([stored for _, stored in fitting])
    if status.missing:
        problem = (
            f"{root.prefix} has no value of the right shape for {len(status.missing)} of "
            f"{model.name}'s weights: {', '.join(status.missing[:5])}."
        )
        if not skip_mismatch:
            raise CheckpointError(
                f"{problem} Build the model as it was saved, or pass skip_mismatch=True to leave "
                "those out."
            )
        logging.getLogger("tfcompat").warning("%s They keep their values.", problem)
    assign([(weight, stored.array) for weight, stored in fitting])
    follow_weights(model)
    for optimizer, stored in {id(p): (p, s) for p, s in pairs if not is_variable(p)}.values():
        stored_optimizers.restore(optimizer, stored, model, fitting)
    saved = root.child("optimizer")
    if saved is not None and getattr(model, "optimizer", None) is None:
        vars(model)[_WAITING] = functools.partial(
            stored_optimizers.restore, stored=saved, model=model, weights=fitting
        )


def restore_waiting_optimizer(model: Model) -> None:
    """Give the first optimizer of a model the state that ``load_weights`` has found for it."""
    if _WAITING in vars(model) and model.optimizer is not None:
        vars(model).pop(_WAITING)(model.optimizer)


def follow_weights(model: Model) -> None:
    """Have each ``Normalization`` use its weights, of which it keeps a copy."""
    layers = [layer for _, layer in layer_paths.layers(model)]
    adapted = [each for each in layers if isinstance(each, tf.keras.layers.Normalization)]
    for layer in adapted:
        layer.finalize_state()
    if adapted:
        outdate_steps(layers)


def _pairs(part: Any, stored: Stored | None, within: set[int]) -> Iterator[tuple[Any, Any]]:
    """Each weight and each optimizer, with its stored object."""
    if part is None or stored is None or id(part) in within:
        return
    if not isinstance(part, (dict, list)):
        if is_variable(part) == (stored.array is not None):
            yield part, stored
        return
    within = within | {id(part)}
    for name, each in part.items() if isinstance(part, dict) else enumerate(part):
        yield from _pairs(each, stored.child(str(name)), within)
    # Releases differ in the layers that they count, such as lookups. Those have no weight here.
    start = 0
    for node in part.numbered if isinstance(part, Node) else ():
        at = start
        while node.layer.weights and stored.child(_NUMBERED.format(at)):
            found = list(_pairs(node, stored.child(_NUMBERED.format(at)), within))
            at += 1
            if found:
                start = at
                yield from found
                break
