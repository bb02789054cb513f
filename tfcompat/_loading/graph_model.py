"""A model that calls the graph of a SavedModel, for one that cannot be rebuilt from layers."""

from __future__ import annotations

import functools
import os
import tempfile
from pathlib import Path
from typing import Any, Iterator

from tfcompat._errors import ModelFileError, UnsupportedError
from tfcompat._loading import private, stored_graphs
from tfcompat._loading.description import Config, Network, leaves
from tfcompat._loading.operations.safety import only_computes
from tfcompat._loading.readers.saved_model import GRAPH
from tfcompat._loading.signatures import Signatures
from tfcompat._platform.autograph import unconverted
from tfcompat._platform.tf import has, tf

_SIGNATURE = "serving_default"


class StoredGraph(tf.keras.layers.Layer):
    """Calls one signature of a SavedModel, whose variables are its weights."""

    def __init__(self, loaded: object, signature: Any, names: list[str]) -> None:
        super().__init__(
            name="stored_graph", **({"autocast": False} if has.mixed_precision else {})
        )
        # Keras would search the loaded objects for weights, and find the optimizer's too.
        self.run = functools.partial(_run, loaded, signature, names)
        private.adopt_variables(self, list(signature.graph.variables))

    @unconverted
    def call(self, inputs: Any) -> Any:
        return self.run(inputs)

    def get_config(self) -> dict[str, Any]:
        raise UnsupportedError("A stored graph has no config. Keep its SavedModel folder.")


def _run(loaded: object, signature: Any, names: list[str], inputs: list[Any]) -> Any:
    # The signature needs ``loaded`` to stay alive.
    return signature(**dict(zip(names, inputs)))


def opened(folder: Path, trust: bool) -> tuple[Any, Any]:
    """The objects that TensorFlow makes of a SavedModel, and its message."""
    saved = stored_graphs.parsed((folder / GRAPH).read_bytes())
    if not trust:
        require_harmless(saved)
    return _without_slots(folder, saved), saved


def load(folder: Path, root: Config | None, trust: bool) -> Any:
    """Its inputs and outputs are in the order of ``root``, or else dicts by name."""
    loaded, saved = opened(folder, trust)
    keys = list(loaded.signatures)
    if _SIGNATURE not in keys and len(keys) != 1:
        raise ModelFileError(
            f"It has the signatures {keys}, but no default. Use tf.saved_model.load."
        )
    key = _SIGNATURE if _SIGNATURE in keys else keys[0]
    declared = next(
        each.signature_def[key] for each in saved.meta_graphs if key in each.signature_def
    )
    inputs = {name: _input(name, declared.inputs[name]) for name in sorted(declared.inputs)}
    outputs = StoredGraph(loaded, loaded.signatures[key], list(inputs))(list(inputs.values()))
    ends = (root.inputs, root.outputs) if isinstance(root, Network) else (None, None)
    model = tf.keras.Model(*map(_arranged, (inputs, dict(outputs)), ends))
    vars(model)["signatures"] = Signatures(lambda: loaded, {})
    return model


def _input(name: str, info: Any) -> Any:
    shape = tf.TensorShape(info.tensor_shape)
    if not shape.rank:
        raise ModelFileError(f"Its input {name!r} has no axis of rows. Use tf.saved_model.load.")
    return tf.keras.Input(tuple(shape.as_list()[1:]), dtype=tf.as_dtype(info.dtype).name, name=name)


def _arranged(tensors: dict[str, Any], saved: object) -> Any:
    order = [each.layer for each in leaves(saved)] if isinstance(saved, list) else []
    if len(tensors) == 1:
        return next(iter(tensors.values()))
    return [tensors[name] for name in order] if sorted(order) == sorted(tensors) else tensors


def _without_slots(folder: Path, saved: Any) -> Any:
    """With Keras 3, TensorFlow fails at the slots of an older optimizer."""
    if not has.keras3:
        return tf.saved_model.load(str(folder))
    for node in stored_graphs.objects(saved):
        del node.slot_variables[:]
    with tempfile.TemporaryDirectory(prefix="tfcompat-") as copy:
        Path(copy, GRAPH).write_bytes(saved.SerializeToString())
        for name in ("variables", "assets"):
            os.symlink(folder.absolute() / name, Path(copy, name))
        options = tf.saved_model.LoadOptions(allow_partial_checkpoint=True)
        return tf.saved_model.load(copy, options=options)


def require_harmless(saved: Any) -> None:
    """Refuse a graph that does more than compute."""
    found = {op for graph in saved.meta_graphs for op in _ops_that_can_run(graph)}
    refused = sorted(op for op in found if not only_computes(op))
    if refused:
        raise ModelFileError(
            f"Its graph has the ops {', '.join(refused)}, which can touch files or run code, or "
            "which this release lacks. If you trust its author, pass trust=True."
        )


def _ops_that_can_run(graph: Any) -> Iterator[str]:
    """All but those that only save. Restoring counts unless it reads the model's own files."""
    functions = {each.signature.name: each for each in graph.graph_def.library.function}
    top = {node.name: node for node in graph.graph_def.node}
    saver = graph.saver_def
    if graph.object_graph_def.nodes:  # Loading then ignores the outer graph, but for its constants.
        waiting = [node for name in _callable(graph) for node in _body(functions, name)]
    else:
        waiting = _all_but_saving(top, graph)
    called: set[str] = set()
    for node in waiting:
        is_own = top.get(node.name) is node and _source(top, node) == _name(
            saver.filename_tensor_name
        )
        if node.op not in functions and not (node.op == "RestoreV2" and is_own):
            yield node.op
        named = [f.name for each in node.attr.values() for f in (each.func, *each.list.func)]
        for name in {node.op, *named} - called:
            called.add(name)
            waiting += _body(functions, name)


def _callable(graph: Any) -> list[str]:
    """The functions of all objects, and their gradients; but not what only ``adapt`` calls."""
    nodes = graph.object_graph_def.nodes
    edges = [(child.local_name, child.node_id) for node in nodes for child in node.children]
    savers = [each for node in nodes for each in getattr(node, "saveable_objects", {}).values()]
    unused = {at for name, at in edges if name == "_adapt_function"}
    within = [child.node_id for at in unused for child in nodes[at].children]  # Its traces.
    outer = [c for at, node in enumerate(nodes) if at not in unused for c in node.children]
    unused = {*unused, *within} - {c.node_id for c in outer if c.local_name != "_adapt_function"}
    unused -= {at for each in savers for at in (each.save_function, each.restore_function)}
    gradients = getattr(graph.graph_def.library, "registered_gradients", ())
    return [each.gradient_func for each in gradients] + [
        name
        for at, node in enumerate(nodes)
        if at not in unused
        for name in (
            *node.function.concrete_functions,
            node.bare_concrete_function.concrete_function_name,
        )
    ]


def _body(functions: dict[str, Any], name: str) -> list[Any]:
    return list(functions[name].node_def) if name in functions else []


def _name(tensor: str) -> str:
    return tensor.lstrip("^").partition(":")[0]


def _source(top: dict[str, Any], node: Any) -> str:
    return _name(node.input[0]) if node.input else ""


def _all_but_saving(top: dict[str, Any], graph: Any) -> list[Any]:
    """The nodes that a signature, the restoring or a collection of initialisers leads to."""
    names = [each.name for sign in graph.signature_def.values() for each in sign.outputs.values()]
    for key in ("saved_model_main_op", "legacy_init_op", "table_initializer"):
        names += graph.collection_def[key].node_list.value if key in graph.collection_def else []
    names.append(graph.saver_def.restore_op_name)
    found: dict[str, Any] = {}
    for name in map(_name, names):
        if name in top and name not in found:
            found[name] = top[name]
            names += top[name].input
    return list(found.values())
