"""A SavedModel folder, read as data: Keras's metadata, and the checkpoint's graph of objects."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import Any

import numpy as np

from tfcompat._loading import limits, stored_graphs
from tfcompat._loading.description import (
    Array,
    Config,
    Description,
    Network,
    StoredState,
    Training,
    name_in_order,
    size_of,
)
from tfcompat._loading.readers import configs, messages
from tfcompat._platform.tf import tf

GRAPH, METADATA = "saved_model.pb", "keras_metadata.pb"
#: Children that list the weights once more, or that hold state other than weights.
_NO_WEIGHTS = (
    *("keras_api", "variables", "trainable_variables", "non_trainable_variables", "layers"),
    *("metrics", "layer_metrics", "optimizer", "signatures", "states", "random_generator", "rng"),
    *("regularization_losses", "layer_regularization_losses", "train_counter"),
)


def read(folder: Path) -> Description:
    """Describe a SavedModel without running any part of its graph."""
    reader = _Reader(folder)
    about = reader.metadata.get(0, {})
    if "class_name" not in about:
        return Description(None, graph=str(folder))
    return reader.description(about)


class _Reader:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._parsed: Any = None
        if (folder / METADATA).exists():
            limits.require((folder / METADATA).stat().st_size, limits.TEXT, "bytes of metadata")
            nodes = messages.nodes("Metadata", (folder / METADATA).read_bytes())
            texts = {node.node_id: node.metadata for node in nodes}
        else:  # Up to 2.4 it was a part of the graph.
            graph = messages.nodes("SavedModel", (folder / GRAPH).read_bytes())[0]
            nodes = [node for objects in graph.objects for node in objects.nodes]
            texts = {at: each.metadata for at, node in enumerate(nodes) for each in node.of_user}
        self.metadata = {at: configs.parsed(text) for at, text in texts.items() if text}

    def _graph(self) -> Any:
        if self._parsed is None:
            self._parsed = stored_graphs.parsed((self._folder / GRAPH).read_bytes())
        return self._parsed

    def description(self, about: dict[str, Any]) -> Description:
        self._read_objects()
        config = about.get("config") or about.get("model_config", {}).get("config") or {}
        root = configs.model({"class_name": about["class_name"], "config": config})
        root.input_shape = root.input_shape or configs.decoded(about.get("build_input_shape"))
        self._attach(root, 0)
        training = configs.training(about.get("training_config"))
        if training and "optimizer" in self._children[0]:
            self._read_optimizer(training, self._children[0]["optimizer"])
        return Description(root, str(about.get("keras_version", "")), training, str(self._folder))

    def _read_objects(self) -> None:
        variables = self._folder / "variables"
        self._checkpoint = tf.train.load_checkpoint(str(variables / "variables"))
        shapes = self._checkpoint.get_variable_to_shape_map()
        stored = sum(each.stat().st_size for each in variables.iterdir())
        limits.require_proportion(sum(map(size_of, shapes.values())), stored)
        objects = self._checkpoint.get_tensor("_CHECKPOINTABLE_OBJECT_GRAPH")
        self._nodes = messages.nodes("Objects", objects)
        self._children = [
            {child.name.lstrip("_"): child.node_id for child in node.children}
            for node in self._nodes
        ]
        self._arrays = {
            at: Array(
                value.key.partition("/.ATTRIBUTES")[0],
                tuple(shapes[value.key]),
                functools.partial(self._checkpoint.get_tensor, value.key),
            )
            for at, node in enumerate(self._nodes)
            for value in node.attributes
            if value.name == "VARIABLE_VALUE"
        }
        self._states = [StoredState() for _ in self._nodes]
        for state, children in zip(self._states, self._children):
            for name, at in children.items():
                if at in self._arrays:
                    state.own[name] = self._arrays[at]
                elif name not in _NO_WEIGHTS or (name == "layers" and "keras_api" not in children):
                    state.parts[name] = self._states[at]
            table = children.get("lookup_table") or children.get("table")
            if table and table not in self._arrays:
                self._read_tokens(state, table)

    def _read_tokens(self, state: StoredState, table: int) -> None:
        # A table is in the checkpoint up to 2.5, and later in the constants that fill it.
        keys = [value.key for value in self._nodes[table].attributes]
        if keys:
            columns = [self._checkpoint.get_tensor(f"{keys[0]}-{c}") for c in ("keys", "values")]
        else:
            columns = stored_graphs.table_constants(self._graph(), table)
        if len(columns) == 2 and len(columns[0]):
            # An inverted lookup has the indices as its keys.
            tokens, indices = columns if _counts_up(columns[1]) else columns[::-1]
            order = np.argsort(indices)
            if np.ptp(indices) >= len(indices):  # That of the mask, before the unknown tokens' gap.
                order = order[1:]
            state.tokens, state.first_token = tokens[order].tolist(), int(indices[order[0]])

    def _attach(self, spec: Config, at: int) -> None:
        spec.state, spec.identity = self._states[at], at
        children = self._children[at]
        if isinstance(spec.settings.get("layer"), Network):
            self._attach(spec.settings["layer"], children["layer"])
        if isinstance(spec, Network):
            layers = [child for name, child in children.items() if name.startswith("layer-")]
            named = {self.metadata.get(child, {}).get("name"): child for child in layers}
            name_in_order(spec.layers, list(filter(None, named)))
            for layer in spec.layers:
                layer.identity = None
                if layer.name in named:
                    self._attach(layer, named[layer.name])

    def _read_optimizer(self, training: Training, at: int) -> None:
        at = self._children[at].get("base_optimizer", self._children[at].get("optimizer", at))
        training.scalars = self._states[at].own
        for slot in self._nodes[at].slots:
            slots = training.slots.setdefault(self._arrays[slot.weight_id], {})
            slots[slot.name] = self._arrays[slot.node_id]
        if "variables" in self._children[at]:
            listed = self._states[self._children[at]["variables"]].own
            training.listed = [listed[key] for key in sorted(listed, key=int)]


def _counts_up(values: np.ndarray) -> bool:
    """Whether they are integers without a gap, apart from the mask's 0 in a table of 2.5."""
    if values.dtype.kind != "i":
        return False
    counted = values[values != 0] if len(values) > 1 else values
    return bool(np.ptp(counted) < len(counted))
