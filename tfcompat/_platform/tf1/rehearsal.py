"""Compile a step with XLA, and leave the user's graph as it was.

A session prepares its whole graph, so one cluster that XLA refuses could spoil every later run.
The step is therefore traced unmarked, and marked only in a copy of the graph.
"""

from __future__ import annotations

import contextlib
import gc
import weakref
from typing import Any, Callable, Iterator, Sequence

import numpy as np

from tfcompat._platform.protocols import Operation
from tfcompat._platform.tf import private, tf
from tfcompat._platform.tf1.ordering import ancestors

_OUTSIDE = ("Placeholder", "VarHandleOp")


class _AsIfCompiled(private("ops.control_flow_ops").XLAControlFlowContext):  # type: ignore[misc]
    """In it, loops and their gradients are built as XLA needs them."""

    grad_state, back_prop = None, False


def as_if_compiled(function: Callable[[], list[Any]]) -> list[Any]:
    """Stands in for ``xla.compile``."""
    context = _AsIfCompiled()
    context.Enter()
    try:
        return function()
    finally:
        context.Exit()


@contextlib.contextmanager
def new_ops_discarded() -> Iterator[None]:
    """Hide the ops made meanwhile, since an op's seed is its position in the graph.

    Of the variables made meanwhile, only those stay that something else has kept.
    """
    graph = tf.get_default_graph()
    keys = (tf.GraphKeys.GLOBAL_VARIABLES, tf.GraphKeys.TRAINABLE_VARIABLES)
    last, lists = graph.version, [graph.get_collection_ref(key) for key in keys]
    lengths = [len(variables) for variables in lists]
    try:
        yield
    finally:
        for position in range(last + 1, graph.version + 1):
            graph._nodes_by_id.pop(position, None)
        graph._version = graph._next_id_counter = last
        added = [list(map(weakref.ref, each[length:])) for each, length in zip(lists, lengths)]
        for variables, length in zip(lists, lengths):
            del variables[length:]
        gc.collect()
        for variables, references in zip(lists, added):
            variables.extend(each() for each in references if each() is not None)


def run(roots: Sequence[Operation], feeds: dict[Any, Any]) -> None:
    """Run the ops as one cluster, on variables that are all ones."""
    source, ops = roots[0].graph, ancestors(roots, with_control=True)
    nodes = [op.node_def for op in ops]
    done = tf.NodeDef(op="Const", name="done", input=[f"^{op.name}" for op in roots])
    done.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(0))
    result = tf.NodeDef(op="XlaClusterOutput", name="done/out", input=["done"])
    done.attr["dtype"].type = result.attr["T"].type = tf.int32.as_datatype_enum
    for node in [*nodes, done]:
        node.device = ""
        node.attr.pop("_class", None)
        if node.op not in _OUTSIDE:
            node.attr["_xla_compile_id"].s = b"step"
    copy = tf.GraphDef(node=[*nodes, done, result], library=source.as_graph_def().library)
    copy.versions.CopyFrom(source.graph_def_versions)

    with tf.Graph().as_default() as graph, tf.device("/cpu:0"):
        tf.import_graph_def(copy, name="")
        assign = private("ops.gen_resource_variable_ops").assign_variable_op
        starts = [
            assign(op.outputs[0], np.ones(*_described(op)))
            for op in graph.get_operations()
            if op.type == "VarHandleOp"
        ]
        fed = {tensor.name: value for tensor, value in feeds.items() if tensor.op in ops}
        fetched = tf.identity(graph.get_tensor_by_name("done/out:0"))
        # Grappler would fuse ops in a loop's body into ones that XLA lacks.
        plain = tf.ConfigProto(graph_options={"rewrite_options": {"disable_meta_optimizer": True}})
        with tf.Session(config=plain) as session:
            session.run(starts)
            session.run(fetched, fed)


def _described(handle: Any) -> tuple[list[int], Any]:
    return [dim.size for dim in handle.get_attr("shape").dim], handle.get_attr(
        "dtype"
    ).as_numpy_dtype
