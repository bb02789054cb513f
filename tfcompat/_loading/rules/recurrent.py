"""Recurrent layers: their older defaults, their states, and those that only ran on cuDNN."""

from __future__ import annotations

import functools
import inspect
from typing import Callable

import numpy as np

from tfcompat._loading.context import Context, NoEqual
from tfcompat._loading.description import Array, Config, specs
from tfcompat._loading.rules.meanings import RECURRENT
from tfcompat._platform.tf import tf

_GATES = {"CuDNNLSTM": 4, "CuDNNGRU": 3}


def reset_gate(spec: Config, _: Context) -> None:
    """A file without ``reset_after`` is older than the choice."""
    if spec.kind in ("GRU", "GRUCell"):
        spec.settings.setdefault("reset_after", False)


def initial_state(spec: Config, _: Context) -> None:
    """Take the initial state out of the inputs, where Keras 2 saves it."""
    for call in spec.calls if spec.kind in (*RECURRENT, "Bidirectional") else ():
        if isinstance(call.args[0] if call.args else None, list) and len(call.args[0]) > 1:
            call.args[0], *call.kwargs["initial_state"] = call.args[0]


def mirrored_layer(spec: Config, _: Context) -> None:
    """Translate the backward layer of a ``Bidirectional``.

    Keras 3 always saves the backward layer, which the oldest releases make themselves.
    """
    backward = spec.settings.get("backward_layer")
    if (
        backward
        and "backward_layer" not in inspect.signature(tf.keras.layers.Bidirectional).parameters
    ):
        one, other = (
            {
                key: repr(value)
                for key, value in each.settings.items()
                if key not in ("name", "go_backwards")
            }
            for each in (spec.settings["layer"], backward)
        )
        if one == other and backward.kind == spec.settings["layer"].kind:
            del spec.settings["backward_layer"]


def wrapped_constants(spec: Config, _: Context) -> None:
    if spec.settings.pop("num_constants", None):
        raise NoEqual("passes constants to its cell; pass your own layer in custom_objects")


def cudnn_layer(spec: Config, _: Context) -> None:
    """Translate a cuDNN layer into a plain one.

    cuDNN transposes each gate's kernels, and has two biases. This is called for the outermost layer
    first, which has the weights of all within it.
    """
    within = [each for each in specs(spec) if each.kind in _GATES]
    listed = spec.state.listed if spec.state else None
    if within and listed:
        _convert_weights(listed, {each.kind for each in within}, spec)
        for each in within:
            each.settings.update(activation="tanh", recurrent_activation="sigmoid")
            each.settings.update({"reset_after": True} if each.kind == "CuDNNGRU" else {})
            each.kind = each.kind[len("CuDNN") :]


def _convert_weights(listed: list[Array], kinds: set[str], spec: Config) -> None:
    for kernel, recurrent, bias in zip(listed, listed[1:], listed[2:]):
        if "recurrent_kernel" not in recurrent.name or bias.shape != (2 * recurrent.shape[1],):
            continue
        gates = recurrent.shape[1] // recurrent.shape[0]
        if gates not in [_GATES[kind] for kind in kinds]:
            raise NoEqual(f"has weights that do not fit {spec.kind}")
        for array in (kernel, recurrent):
            array.read = functools.partial(_transposed_gates, array.read, gates)
        bias.shape = (recurrent.shape[1],) if gates == 4 else (2, recurrent.shape[1])
        bias.read = functools.partial(_joined_biases, bias.read, gates)


def _transposed_gates(read: Callable[[], np.ndarray], gates: int) -> np.ndarray:
    return np.hstack([gate.reshape(gate.shape[::-1]).T for gate in np.hsplit(read(), gates)])


def _joined_biases(read: Callable[[], np.ndarray], gates: int) -> np.ndarray:
    both = read().reshape(2, -1)
    return both.sum(axis=0) if gates == 4 else both
