"""The graph in a SavedModel, as data."""

from __future__ import annotations

import importlib
from typing import Any

import numpy as np

from tfcompat._platform.tf import tf


def parsed(data: bytes) -> Any:
    """The ``SavedModel`` message."""
    messages = importlib.import_module("tensorflow.core.protobuf.saved_model_pb2")
    return messages.SavedModel.FromString(data)


def objects(saved: Any) -> Any:
    """Its Python objects. The oldest release does not know the field."""
    return getattr(getattr(saved.meta_graphs[0], "object_graph_def", None), "nodes", ())


def table_constants(saved: Any, table: int) -> list[np.ndarray]:
    """The keys and the values with which one of its objects is initialised."""
    graph, nodes = saved.meta_graphs[0], objects(saved)
    names = [
        nodes[bound].constant.operation
        for child in (nodes[table].children if nodes else ())
        if child.local_name == "_initialize"
        for function in nodes[child.node_id].function.concrete_functions[:1]
        for bound in graph.object_graph_def.concrete_functions[function].bound_inputs
    ]
    values = {
        node.name: node.attr["value"].tensor for node in graph.graph_def.node if node.name in names
    }
    whole = [values[name] for name in names if name in values]
    # A tensor's last value stands for all that are left out, so a few bytes could be any size.
    sizes = [np.prod([dim.size for dim in each.tensor_shape.dim], dtype=float) for each in whole]
    return [tf.make_ndarray(each) for each, size in zip(whole, sizes) if size <= each.ByteSize()]


def op_definition(name: str) -> Any:
    """What this release knows of an op; ``None`` if it has none of that name."""
    graph = tf.Graph()
    try:
        return (getattr(graph, "op_def_for_type", None) or graph._get_op_def)(name)
    except (tf.errors.NotFoundError, ValueError, KeyError):
        return None
