"""TensorFlow checkpoints of a Keras 3 model, with the names that Keras 2 gave its parts."""

from __future__ import annotations

import logging
import os
from typing import Any

from tfcompat._errors import CheckpointError
from tfcompat._keras2 import building
from tfcompat._platform.protocols import Layer, Model
from tfcompat._platform.tf import is_variable, tf

#: Keras 3's own lists of a layer's parts.
_LISTS = ("_layers", "_trainable_variables", "_non_trainable_variables", "_losses")


class _Pending:
    """Stands for the status of a checkpoint that is read when the model is first called."""

    def expect_partial(self) -> _Pending:
        return self


def write(model: Model, prefix: str, options: object) -> None:
    """Write a checkpoint, and name it as the latest in its folder."""
    _mirror(model).write(prefix, options=options)
    tf.__internal__.train.update_checkpoint_state(
        os.path.dirname(prefix), prefix, [prefix], save_relative_paths=True
    )


def read(model: Model, prefix: str, options: object) -> Any:
    """Returns the status of the reading."""
    if not model.built:
        building.when_built(model, lambda: read(model, prefix, options))
        return _Pending()
    status = _mirror(model).read(prefix, options=options).expect_partial()
    log = logging.getLogger("tfcompat")
    try:
        status.assert_nontrivial_match()
    except AssertionError as error:
        raise CheckpointError(
            f"{prefix} has none of {model.name}'s weights. Load it into the model that saved it."
        ) from error
    try:
        status.assert_existing_objects_matched()
    except AssertionError:
        log.warning("%s lacks some of %s's weights, which keep their values.", prefix, model.name)
    if model.compiled:
        log.warning(
            "%s restores the weights, but not the optimizer's state. To resume training, use "
            "tfcompat.save_checkpoint and load_checkpoint.",
            prefix,
        )
    return status


def _mirror(model: Model) -> Any:
    weights = {id(each.value) for each in model.weights}
    made: dict[int, Any] = {}

    def mirrored(value: Any) -> Any:
        if is_variable(value):
            variable = value if isinstance(value, tf.Variable) else value.value
            return variable if id(variable) in weights else None
        if isinstance(value, tf.keras.layers.Layer):
            if id(value) not in made and value.weights:
                made[id(value)] = node = tf.train.Checkpoint()
                for name, part in parts(value).items():
                    setattr(node, name, part)
            return made.get(id(value))
        if isinstance(value, dict):
            found = {k: mirrored(v) for k, v in value.items() if isinstance(k, str)}
            return {key: each for key, each in found.items() if each is not None} or None
        items = list(map(mirrored, value)) if isinstance(value, (list, tuple)) else []
        return items if any(each is not None for each in items) else None

    def parts(layer: Layer) -> dict[str, Any]:
        own = layer._trainable_variables + layer._non_trainable_variables
        if isinstance(layer, (tf.keras.Sequential, tf.keras.Function)):
            weighty = [each for each in layer.layers if each.weights]
            named = {f"layer_with_weights-{at}": each for at, each in enumerate(weighty)}
        else:
            named = {
                name.lstrip("_") if is_variable(value) else name: value
                for name, value in vars(layer).items()
                if name not in _LISTS and not name.startswith("_self_")
            }
        found = mirrored(named) or {}
        held = set(map(id, tf.nest.flatten(found)))
        for at, weight in enumerate(own):
            if id(weight.value) not in held:
                is_named = weight.name not in found and not weight.name.startswith("variable")
                found[weight.name if is_named else f"weight-{at}"] = weight.value
        return found

    return mirrored(model) or tf.train.Checkpoint()
