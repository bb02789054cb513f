"""Pair each weight of a model with its stored array. All of both must be paired."""

from __future__ import annotations

import collections
import re
from collections.abc import Mapping
from typing import Any, Iterator

import numpy as np

from tfcompat._errors import ModelFileError
from tfcompat._loading import private
from tfcompat._loading.description import Array, Config, Network, StoredState, snake_case
from tfcompat._model_state import layer_paths
from tfcompat._model_state.vocabularies import holder_of
from tfcompat._platform.generations import framework
from tfcompat._platform.own_variables import weight_of
from tfcompat._platform.protocols import Layer, Model, Variable
from tfcompat._platform.tf import dims, is_variable, tf

_Layer = tf.keras.layers.Layer
#: Names of weights that have changed, with the one that stands for all.
_SAME = {"depthwise_kernel": "kernel", "adapt_mean": "mean", "adapt_variance": "variance"}
_REMEDY = "If the layer is your own, its code must make the weights that it made then."


def _leaf(name: str) -> str:
    """``kernel`` for ``dense/kernel_1:0``."""
    leaf = re.sub(r"(_\d+)?(:\d+)?$", "", name.rpartition("/")[2])
    return _SAME.get(leaf, leaf)


def _of_metric(layer: Layer) -> bool:
    return isinstance(layer, framework.metric_class())


class Pairing:
    """Making it finds the pairs, and ``assign`` reads the arrays."""

    def __init__(
        self, root: Config, model: Model, members: dict[int, list[tuple[Config, Any]]]
    ) -> None:
        self._members, self._model = members, model
        #: For the id of each variable, the variable and its array.
        self.pairs: dict[int, tuple[Any, Array]] = {}
        self._used: set[Array] = set()
        self._seen: set[int] = set()
        self._networks: list[tuple[Config, Any]] = []
        self._freeze(root, model)
        self._pair(model, root.state or StoredState(), root.label)
        self._require_all(root)
        for spec, network in self._networks:
            if not spec.settings["trainable"]:
                network.trainable = False

    def _freeze(self, spec: Config, layer: Layer) -> None:
        """An ``.h5`` file lists frozen weights last. A frozen network keeps its inner order."""
        if isinstance(spec, Network):
            self._networks.append((spec, layer))
        elif spec.settings.get("trainable") is False:
            layer.trainable = False
        for pair in self._members.get(id(layer), ()):
            self._freeze(*pair)

    def leaves(self, layer: Layer) -> list[Any]:
        """The layers within networks, in the file's order."""
        inner = layer.layer if isinstance(layer, tf.keras.layers.TimeDistributed) else layer
        if id(inner) not in self._members:
            return [layer]
        return [leaf for _, each in self._members[id(inner)] for leaf in self.leaves(each)]

    def trainable(self) -> list[Any]:
        """The weights that the saved optimizer trained, in its order."""
        trained = set(map(id, self._model.trainable_weights))
        found = [each for leaf in self.leaves(self._model) for each in leaf.trainable_weights]
        return list({id(each): each for each in found if id(each) in trained}.values())

    def _take(self, variable: Variable, array: Array, label: str) -> None:
        if tuple(dims(variable) or ()) != array.shape:
            raise ModelFileError(
                f"{label} has {_leaf(variable.name)} of the shape {tuple(variable.shape)}, but the "
                f"file's {array.name} has {array.shape}. {_REMEDY}"
            )
        self.pairs[id(variable)] = variable, array
        self._used.add(array)

    def _pair(self, layer: Layer, state: StoredState, label: str) -> None:
        if state.listed is not None:
            self._pair_list(layer, state.listed, label)
        elif id(layer) in self._members:
            for spec, each in self._members[id(layer)]:
                self._pair(each, spec.state or StoredState(), spec.label)
        elif _of_metric(layer):
            self._used.update(state.arrays())
        elif id(layer) not in self._seen and state.arrays():
            self._seen.add(id(layer))
            self._pair_tree(layer, state, label)

    def _pair_list(self, layer: Any, arrays: list[Array], label: str) -> None:
        leaves = self.leaves(layer)
        own = {id(weight_of(each.variable)) for each in layer_paths.weights(layer)}
        ordered = {
            id(each): (leaf, each)
            for kind in ("trainable_weights", "non_trainable_weights")
            for leaf in leaves
            for each in getattr(leaf, kind)
            if id(each) in own
        }
        wanted = list(ordered.values())
        named = _by_name(wanted, arrays) if len(leaves) > 1 else None
        if named is None and len(wanted) != len(arrays):
            raise ModelFileError(
                f"{label} has {len(wanted)} weights, but the file has {len(arrays)}. {_REMEDY}"
            )
        names = sorted(_leaf(each.name) for _, each in wanted)
        is_named_alike = names == sorted(_leaf(array.name) for array in arrays)
        for (_, variable), array in zip(wanted, named or arrays):
            if is_named_alike and _leaf(variable.name) != _leaf(array.name):
                if names.count(_leaf(variable.name)) > 1:
                    raise ModelFileError(f"{label} has its weights in another order. {_REMEDY}")
                array = next(each for each in arrays if _leaf(each.name) == _leaf(variable.name))
            self._take(variable, array, label)

    def _pair_tree(self, layer: Layer, state: StoredState, label: str) -> None:
        variables = private.own_variables(layer)
        held = list(_held(layer))
        for at, variable in enumerate(variables):
            paths = [path for path, each in held if weight_of(each) is variable]
            found = state.own.get(str(at)) or _by_attribute(state, [*paths, _leaf(variable.name)])
            if found:
                self._take(variable, found, label)
        for path, each in held:
            part = None if is_variable(each) else state.at(path)
            if part is not None:
                self._pair(each, part, label)

    def _require_all(self, root: Config) -> None:
        held = [weight_of(each.variable) for each in layer_paths.weights(self._model)]
        missing = [each for each in held if id(each) not in self.pairs]
        if missing:
            names = ", ".join(getattr(each, "path", each.name) for each in missing[:5])
            raise ModelFileError(f"It has no value for {len(missing)} weights: {names}. {_REMEDY}")
        stored = [root, *(spec for members in self._members.values() for spec, _ in members)]
        arrays = {array for spec in stored if spec.state for array in spec.state.arrays()}
        left = sorted(array.name for array in arrays - self._used)
        if left:
            raise ModelFileError(
                f"No layer takes {len(left)} of its weights: {', '.join(left[:5])}. {_REMEDY}"
            )

    def assign(self) -> None:
        """Give the model the file's values."""
        assign(list(self.pairs.values()))
        for _, layer in layer_paths.layers(self._model):
            if (
                hasattr(layer, "adapt")
                and hasattr(layer, "finalize_state")
                and not holder_of(layer)
            ):
                if layer.weights:
                    layer.finalize_state()


def assign(pairs: list[tuple[Any, Array]]) -> None:
    """Give variables their values, with only a few megabytes or one large value in memory."""
    waiting, size = [], 0
    for variable, array in pairs:
        dtype = tf.as_dtype(variable.dtype).base_dtype.as_numpy_dtype
        value = np.asarray(array.read())
        is_opaque = value.dtype.kind == "V"  # HDF5 has no type for bfloat16.
        waiting.append(
            (variable, value.view(dtype) if is_opaque else value.astype(dtype, copy=False))
        )
        size += array.size
        if size > 1 << 22:
            framework.assign(waiting)
            waiting, size = [], 0
    framework.assign(waiting)


def _by_name(wanted: list[tuple[Any, Any]], arrays: list[Array]) -> list[Array] | None:
    """The arrays by the names of their layers, if those tell all of them apart."""
    index = collections.defaultdict(list)
    for array in arrays:
        for scope in set(array.name.split("/")[2:-1]):
            index[scope, _leaf(array.name)].append(array)
    found = [index[layer.name, _leaf(variable.name)] for layer, variable in wanted]
    named = [each[0] for each in found if len(each) == 1]
    return named if len(named) == len(wanted) and set(named) == set(arrays) else None


def _by_attribute(state: StoredState, paths: list[str]) -> Array | None:
    for path in paths:
        above, _, name = path.rpartition("/")
        own = (state.at(above) or StoredState()).own
        found = own.get(name) or {_SAME.get(key, key): each for key, each in own.items()}.get(name)
        if found:
            return found
    return None


def _held(layer: Layer) -> Iterator[tuple[str, Any]]:
    """Its variables, layers and metrics, under each path that a format may have for them."""
    for name, value in private.attributes(layer).items():
        yield from _within(name, value)
    if isinstance(layer, tf.keras.Model):
        yield from _within("layers", layer.layers)
        weighty = [each for each in layer.layers if each.weights]
        yield from ((f"layer_with_weights-{at}", each) for at, each in enumerate(weighty))


def _within(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    if is_variable(value) or isinstance(value, _Layer) or _of_metric(value):
        yield path, value
    elif isinstance(value, (Mapping, list, tuple)):
        counts: collections.Counter[str] = collections.Counter()
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _within(f"{path}/{key}", item)
            if not is_variable(item):
                kind = snake_case(type(item).__name__) if hasattr(item, "name") else "container"
                yield from _within(f"{path}/{kind}" + f"_{counts[kind]}" * bool(counts[kind]), item)
                counts[kind] += 1
