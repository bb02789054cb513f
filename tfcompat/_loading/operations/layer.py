"""The layer that applies one saved op, on every release."""

from __future__ import annotations

import json
from typing import Any, Sequence

import numpy as np

from tfcompat._errors import ModelFileError
from tfcompat._loading.description import Output, mapped
from tfcompat._loading.operations import functions, safety
from tfcompat._platform import replica_context
from tfcompat._platform.autograph import unconverted
from tfcompat._platform.protocols import Tensor
from tfcompat._platform.tf import has, nest, tf

VERSION = 1
#: In stored models, it ends the name of a layer that drops a mask outside tfcompat's steps.
AS_KERAS_3_16 = "_as_keras_3_16"


def encoded(value: object, tensors: list[Output]) -> Any:
    """Arguments as JSON. Each tensor is added to ``tensors``, and its position stands for it."""

    def leaf(each: object) -> Any:
        if isinstance(each, Output):
            tensors.append(each)
            return {"$tensor": len(tensors) - 1}
        if isinstance(each, slice):
            return encoded({"start": each.start, "stop": each.stop, "step": each.step}, tensors)
        if isinstance(each, np.ndarray):
            return {"$array": [each.tolist(), str(each.dtype)]}
        return {"$ellipsis": None} if each is ... else each

    return mapped(leaf, value)


def arguments_with(arguments: str, tensors: Sequence[Any]) -> tuple[list[Any], dict[str, Any]]:
    """The positional and the named arguments, with these tensors in their places."""

    def revived(each: dict[str, Any]) -> Any:
        if "$array" in each:
            return np.array(*each["$array"])
        return (
            tensors[each["$tensor"]] if "$tensor" in each else ... if "$ellipsis" in each else each
        )

    args, kwargs = json.loads(arguments, object_hook=revived)
    return args, kwargs


def apply(function: str, arguments: str, tensors: Sequence[Any]) -> Any:
    """Call a function of ``functions`` on tensors."""
    found, (args, kwargs) = functions.named(function), arguments_with(arguments, tensors)
    op = kwargs["node"]["op"] if function == "raw" else None
    if found is None or (op and not safety.only_computes(op)):
        raise ModelFileError(f"{op or function} is not among the ops that can be rebuilt here")
    return found(*args, **kwargs)


class StoredOperation(tf.keras.layers.Layer):
    """Applies a function to its inputs. It has no weights, and hands on no mask.

    Args:
        function: A name that ``functions`` knows.
        arguments: Its arguments in JSON, from ``encoded``.
        shapes: The static shapes of its results, in JSON.
        version: Of the format of these settings, which saved models hold.
    """

    def __init__(
        self,
        function: str,
        arguments: str,
        shapes: str = "[]",
        version: int = VERSION,
        **kwargs: object,
    ) -> None:
        if version != VERSION:
            raise ModelFileError(f"Its op layers have the format {version}. Upgrade tfcompat.")
        super().__init__(**kwargs, **({"autocast": False} if has.mixed_precision else {}))
        self.function, self.arguments, self.shapes = function, arguments, shapes

    @unconverted
    def call(self, inputs: object) -> Any:
        result = apply(self.function, self.arguments, nest.flatten(inputs))
        result = nest.map_structure(tf.identity, result)  # An op may return its own input.
        for tensor, shape in zip(nest.flatten(result), json.loads(self.shapes)):
            if shape and not tf.executing_eagerly():  # The number of rows is each call's own.
                tensor.set_shape([None, *shape[1:]])
        return result

    def compute_mask(self, inputs: object, mask: Tensor | None = None) -> Any:
        is_kept = self.name.endswith(AS_KERAS_3_16) and replica_context.current()
        return nest.flatten(mask)[0] if is_kept else None

    def get_config(self) -> dict[str, Any]:
        own = {"function": self.function, "arguments": self.arguments, "shapes": self.shapes}
        shared = {name: value for name, value in super().get_config().items() if name != "autocast"}
        return {**shared, **own, "version": VERSION}


tf.keras.utils.get_custom_objects()[StoredOperation.__name__] = StoredOperation
