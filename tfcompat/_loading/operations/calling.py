"""Apply the saved ops of one network to its symbolic tensors."""

from __future__ import annotations

import json
from typing import Any, Callable

from tfcompat._loading.context import NoEqual
from tfcompat._loading.description import Call, Config, Output, mapped
from tfcompat._loading.operations import functions, layer, plain, safety
from tfcompat._loading.private import is_keras_op, keras_op
from tfcompat._platform.protocols import Tensor
from tfcompat._platform.tf import dims, nest, tf

_OF_THE_LAYER = ("name", "function", "trainable", "dtype", "batch_input_shape")
_KINDS = ("TFOpLambda", "SlicingOpLambda", "TensorFlowOpLayer", "Operation")


def is_operation(spec: Config) -> bool:
    """Whether it is an op, not a layer."""
    return spec.kind in _KINDS or is_keras_op(spec.module)


def check(spec: Config) -> None:
    """Raise ``NoEqual`` for an op that cannot be rebuilt."""
    name = _function(spec)
    op = spec.settings["node_def"]["op"] if name == "raw" else None
    if keras_op(spec.module, spec.kind) is None:
        is_missing = op and not (safety.only_computes(op) and hasattr(tf, "raw_ops"))
        if functions.named(name) is None or is_missing:
            raise NoEqual(
                f"applies {op or name}, which this release lacks or which can do more than "
                "compute; pass a function under its name in custom_objects"
            )


def _function(spec: Config) -> str:
    if spec.kind in _KINDS:
        name = spec.settings.get("function")
        return {"TensorFlowOpLayer": "raw", "Operation": str(name)}.get(spec.kind, f"tf.{name}")
    return f"keras.{spec.kind}"


def _arguments(spec: Config, call: Call) -> tuple[list[Any], dict[str, Any]]:
    if spec.kind == "TensorFlowOpLayer":
        inputs = list(nest.flatten(call.args))
        for at, value in sorted((int(at), v) for at, v in spec.settings["constants"].items()):
            inputs.insert(at, value)
        return [inputs], {"node": spec.settings["node_def"]}
    others = _OF_THE_LAYER if spec.kind in _KINDS else ("name",)
    settings = {key: value for key, value in spec.settings.items() if key not in others}
    return call.args, {**settings, **{k: v for k, v in call.kwargs.items() if k != "name"}}


class Operations:
    """Each op is first tried in a graph of its own. Only there does TensorFlow see a whole chain
    of ops, and so knows the shape that one of them computes for another.
    """

    def __init__(self, wants_plain: bool) -> None:
        self._wants_plain, self._graph = wants_plain, tf.Graph()
        self._tried: dict[Output, Any] = {}

    def call(self, spec: Config, at: int, tensor_of: Callable[[Any], Any], is_last: bool) -> Any:
        """The result of one of its calls. That of the network's last ones has the saved name."""
        args, kwargs = _arguments(spec, spec.calls[at])
        own = keras_op(spec.module, spec.kind)
        if own is not None:
            args, kwargs = mapped(tensor_of, (spec.calls[at].args, spec.calls[at].kwargs))
            if spec.kind == "GetItem" and isinstance(args[-1], list):
                args[-1] = tuple(args[-1])
            return own(**{k: v for k, v in spec.settings.items() if k != "name"})(*args, **kwargs)
        sources: list[Output] = []
        arguments = json.dumps(layer.encoded([args, kwargs], sources))
        tensors = [tensor_of(each) for each in sources]
        like = [self._like(each, tensor) for each, tensor in zip(sources, tensors)]
        name = spec.name.replace("/", "_") + (f"_{at}" if at else "")
        with self._graph.as_default():
            result = layer.apply(_function(spec), arguments, like)
        shapes = json.dumps([dims(each) for each in nest.flatten(result)])
        for index, each in enumerate(nest.flatten(result)):
            self._tried[Output(spec.name, at, index)] = each
        result = plain.apply(_function(spec), arguments, tensors) if self._wants_plain else None
        if result is None:
            made = layer.StoredOperation(_function(spec), arguments, shapes, name=name)
            return made(tensors if len(tensors) > 1 else tensors[0])
        return tf.keras.layers.Activation("linear", name=name)(result) if is_last else result

    def _like(self, source: Output, tensor: Tensor) -> Any:
        if source in self._tried:
            return self._tried[source]
        with self._graph.as_default():
            return tf.compat.v1.placeholder(tensor.dtype, dims(tensor))


def alone(spec: Config) -> Any:
    """The layer for an op that takes one tensor, as in a sequential model."""
    arguments = layer.encoded(list(_arguments(spec, Call([Output("", 0, 0)], {}))), [])
    return layer.StoredOperation(_function(spec), json.dumps(arguments), name=spec.name or None)
