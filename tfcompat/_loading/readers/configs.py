"""Keras's JSON, in all of its dialects, as specs. No name in it is looked up here."""

from __future__ import annotations

import json
from typing import Any, Callable

import numpy as np

from tfcompat._errors import ModelFileError
from tfcompat._loading import limits
from tfcompat._loading.description import (
    Bytecode,
    Call,
    Config,
    Function,
    Network,
    Output,
    Training,
    leaves,
    mapped,
    specs,
)
from tfcompat._platform.meanings.rules import AS_KERAS

#: Their first argument stays a list even if it has one item.
_OP_LAYERS = ("TFOpLambda", "SlicingOpLambda", "InstanceMethod", "InstanceProperty", "ClassMethod")
_CONSTANT = "_CONSTANT_VALUE"


def _array(config: dict[str, Any]) -> np.ndarray:
    if config["dtype"] == "string":
        return np.array(config["value"], object)
    dtype = np.dtype(config["dtype"])
    # Strings keep their own length: the one in the dtype could be any.
    return np.array(config["value"], dtype if dtype.kind in "biufc" else object)


#: Plain values that JSON has no form for, each made from its config.
_VALUES: dict[str, Callable[[Any], Any]] = {
    "__tuple__": lambda config: tuple(config["value"] if isinstance(config, dict) else config),
    "__ellipsis__": lambda _: ...,
    "__slice__": lambda config: slice(config["start"], config["stop"], config["step"]),
    "__bytes__": lambda config: config["value"].encode(),
    "__numpy__": _array,
    "__tensor__": _array,
    "__keras_tensor__": lambda config: Output(*config["keras_history"]),
    "__lambda__": lambda config: (
        Bytecode(**config) if "code" in config else Bytecode(*config["value"])
    ),
    "TensorShape": lambda items: None if items is None else tuple(items),
}


def parsed(text: str | bytes) -> Any:
    """JSON within the limits."""
    limits.require(len(text), limits.TEXT, "bytes of JSON")
    try:
        value = json.loads(text)
    except RecursionError:
        raise ModelFileError(f"Its JSON is nested past the limit of {limits.DEPTH}.") from None
    level, depth = [value], 0
    while level:
        limits.require(depth, limits.DEPTH, "or more levels of nesting")
        inner = (each.values() if isinstance(each, dict) else each for each in level)
        inner = (each for each in inner if not isinstance(each, (str, int, float, type(None))))
        level = [item for each in inner for item in each if isinstance(item, (dict, list))]
        depth += 1
    return value


def model(config: object) -> Config:
    """The model at the root of a config."""
    root = decoded(config)
    if not isinstance(root, Config):
        raise ModelFileError("Its JSON describes no Keras model.")
    return root


def training(config: object) -> Training | None:
    """The arguments of ``compile``, if there are any."""
    arguments = decoded(config or {})
    arguments["optimizer"] = arguments.get("optimizer_config") or arguments.get("optimizer")
    return Training(arguments) if config else None


def decoded(value: object) -> Any:
    """A config, with a spec for each object in it."""
    if isinstance(value, list):
        return [decoded(each) for each in value]
    if not isinstance(value, dict):
        return value
    kind = value.get("class_name")
    if not isinstance(kind, str):
        return {key: decoded(each) for key, each in value.items() if key != "shared_object_id"}
    config = value.get("config", value.get("items", {}))
    if kind in _VALUES:
        return _VALUES[kind](decoded(config))
    module = value.get("module") or ""
    if kind == "function":
        return Function(config if isinstance(config, str) else value["registered_name"], module)
    if kind == "Sequential" and isinstance(config, list):
        config = {"layers": config}
    if not isinstance(config, dict):
        config = {"value": config}
    is_network = "layers" in config and (kind == "Sequential" or "output_layers" in config)
    spec = _network(kind, config) if is_network else Config(kind, decoded(config))
    spec.name = str(value.get("name") or config.get("name") or "")
    spec.module, spec.registered_as = module, value.get("registered_name") or ""
    if isinstance(spec.settings.get(AS_KERAS), str):  # It was saved as a stand-in.
        _computing_as(spec, spec.settings.pop(AS_KERAS))
        spec.kind, spec.module, spec.registered_as = kind.rpartition(">")[2], "", ""
    spec.identity = value.get("shared_object_id")
    built = value.get("build_config") or {}
    spec.input_shape = decoded(config.get("build_input_shape") or built.get("input_shape"))
    return spec


def _computing_as(spec: Config, version: str) -> None:
    for each in specs(spec):
        each.as_keras = each.as_keras or version


def _network(kind: str, config: dict[str, Any]) -> Network:
    layers = [model(each) for each in config["layers"]]
    network = Network(kind, {"trainable": config.get("trainable", True)}, layers=layers)
    if layers and isinstance(config["layers"][0].get(AS_KERAS), str):
        _computing_as(network, config["layers"][0][AS_KERAS])
    if kind == "Sequential":
        return network
    names = {layer.name for layer in layers}
    if len(names) != len(layers):
        raise ModelFileError("Two layers of one model have the same name.")
    is_keras3 = False
    for layer, stored in zip(layers, config["layers"]):
        for node in decoded(stored.get("inbound_nodes", [])):
            if isinstance(node, dict) and set(node) == {"args", "kwargs"}:
                layer.calls.append(Call(list(node["args"]), node["kwargs"]))
                is_keras3 = True
            else:
                layer.calls.append(_listed_call(node, names, layer.kind in _OP_LAYERS))
    network.inputs = _with_outputs(decoded(config["input_layers"]), names)
    network.outputs = _with_outputs(decoded(config["output_layers"]), names)
    if is_keras3:  # Only among the outputs does it count a functional model's calls from 1.
        nested = {each.name for each in layers if isinstance(each, Network) and each.outputs}
        network.outputs = mapped(
            lambda to: Output(to.layer, to.call - (to.layer in nested), to.index), network.outputs
        )
    _count_calls_from_zero(network)
    return network


def _is_output(value: object, names: set[str]) -> bool:
    return (
        isinstance(value, (list, tuple))
        and len(value) in (3, 4)
        and isinstance(value[0], str)
        and (
            value[0] == _CONSTANT or (value[0] in names and type(value[1]) is type(value[2]) is int)
        )
    )


def _with_outputs(value: Any, names: set[str], kwargs: dict[str, Any] | None = None) -> Any:
    # Keras 2 writes a tensor as a list, whose fourth item holds the call's other arguments.
    if _is_output(value, names):
        if len(value) == 4 and kwargs is not None:
            kwargs.update(_with_outputs(value[3] or {}, names))
        return value[2] if value[0] == _CONSTANT else Output(*value[:3])
    if isinstance(value, dict):
        return {key: _with_outputs(each, names, kwargs) for key, each in value.items()}
    if isinstance(value, (list, tuple)):
        return type(value)(_with_outputs(each, names, kwargs) for each in value)
    return value


def _listed_call(node: object, names: set[str], keeps_list: bool) -> Call:
    kwargs: dict[str, Any] = {}
    first = _with_outputs(node, names, kwargs)
    is_wrapped = isinstance(first, list) and len(first) == 1 and not keeps_list
    return Call([first[0] if is_wrapped else first], kwargs)


def _count_calls_from_zero(network: Network) -> None:
    # Releases differ in the calls that they count but leave out. Those that are left are used.
    calls = [call for layer in network.layers for call in layer.calls]
    used: dict[str, set[int]] = {}
    for each in leaves([network.outputs, [(call.args, call.kwargs) for call in calls]]):
        if isinstance(each, Output):
            used.setdefault(each.layer, set()).add(each.call)
    counts = {layer.name: len(layer.calls) for layer in network.layers}
    order = {name: sorted(found) for name, found in used.items() if len(found) == counts[name]}

    def renumbered(value: object) -> Any:
        if isinstance(value, Output) and value.layer in order:
            return Output(value.layer, order[value.layer].index(value.call), value.index)
        return value

    network.outputs = mapped(renumbered, network.outputs)
    for call in calls:
        call.args, call.kwargs = mapped(renumbered, (call.args, call.kwargs))
