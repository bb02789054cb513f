"""Give a 1.x graph the semantics of ``tf.function``: every update runs, in program order.

TensorFlow's own automatic dependencies do not serve here. They would also run the initialisers
of the variables that the step creates, and they pass over loops.
"""

from __future__ import annotations

import collections
from typing import Any, Callable, Iterable, Sequence

from tfcompat._platform.autograph import unconverted
from tfcompat._platform.protocols import Operation
from tfcompat._platform.runtime_base import FlatFunction
from tfcompat._platform.tf import default_graph, private, tf

_flow = private("ops.control_flow_ops")

_VARIABLES = {"VarHandleOp", "VariableV2"}
#: On a TPU, one of these stands for each core's copy of a variable.
_REPLICATED = "TPUReplicatedInput"
_FORWARDING = {"Enter", "RefEnter", "Switch", "RefSwitch", "Identity"}
_READING = {"ReadVariableOp", "ResourceGather", "ResourceGatherNd"}
_INSPECTING = {"VariableShape", "VarIsInitializedOp", "IsVariableInitialized"}
_OTHER_EFFECTS = {"Assert", "PrintV2", "PyFunc", "EagerPyFunc"}


def in_program_order(function: FlatFunction, inputs: Sequence[Any]) -> tuple[list[Any], list[Any]]:
    """Build the function's graph. Returns its outputs, and the ops to run beside them."""
    graph = default_graph()
    start, around = graph.version, graph._get_control_flow_context()
    outputs = list(function(inputs))
    ops = sorted((op for op in graph.get_operations() if op._id > start), key=lambda op: op._id)
    initialising = ancestors(_initialisers(ops))

    effects = []
    writes: dict[Any, list[Any]] = collections.defaultdict(list)
    reads: dict[Any, list[Any]] = collections.defaultdict(list)
    for op in ops:
        if _is_cluster_result(op):  # A cluster orders its own ops, and runs if a result is needed.
            effects.append(op)
        if op in initialising or op.type in {*_FORWARDING, *_INSPECTING, _REPLICATED}:
            continue
        if not _belongs_to(op, around):
            continue
        accesses = dict(_accesses(op))
        for variable, written in accesses.items():
            for earlier in writes[variable] + (reads[variable] if written else []):
                _order(earlier, op)
            if written and op._control_flow_context is around:  # It cannot be skipped.
                del writes[variable], reads[variable]
            (writes if written else reads)[variable].append(op)
        if op.type in _OTHER_EFFECTS or any(accesses.values()):
            effects.append(_completion(op, around))
    return outputs, effects


def _is_cluster_result(op: Operation) -> bool:
    return any(
        tensor.op.type in ("TPUReplicatedOutput", "XlaClusterOutput") for tensor in op.inputs
    )


def _belongs_to(op: Operation, around: object) -> bool:
    """Whether an op lies within the context ``around``, and in no cluster for XLA below it."""
    contexts = _contexts(op)
    return around in contexts and not any(
        context.IsXLAContext() for context in contexts[: contexts.index(around)]
    )


def _accesses(op: Operation) -> Iterable[tuple[Any, bool]]:
    """The variables that an op touches, and whether it writes them."""
    for tensor, dtype in zip(op.inputs, op._input_types):
        if dtype == tf.resource or dtype._is_ref_dtype:
            source = tensor.op
            while source.type in _FORWARDING:
                source = source.inputs[0].op
            if source.type in _VARIABLES or source.type == _REPLICATED:
                yield source, op.type not in _READING


def _initialisers(ops: Sequence[Operation]) -> list[Any]:
    """The first assignment to each variable made among ``ops``."""
    made = {op for op in ops if op.type in _VARIABLES}
    first: dict[Any, Any] = {}
    for op in ops:
        if op.type in ("Assign", "AssignVariableOp") and op.inputs[0].op in made:
            first.setdefault(op.inputs[0].op, op)
    # Each variable also comes with a read of its own, which fetching it outside the step runs.
    own_reads = [op for op in ops if op.name.endswith("/Read/ReadVariableOp")]
    return [*first.values(), *own_reads]


def ancestors(ops: Sequence[Operation], with_control: bool = False) -> set[Any]:
    """The ops, and all that they are computed from."""
    found, todo = set(ops), list(ops)
    while todo:
        op = todo.pop()
        new = {*(tensor.op for tensor in op.inputs), *(op.control_inputs if with_control else ())}
        todo.extend(new - found)
        found |= new
    return found


def _contexts(op: Operation) -> list[Any]:
    return contexts_from(op._control_flow_context)


def contexts_from(innermost: Any) -> list[Any]:
    """A branch or loop and those around it, from the inside out, ending with ``None``."""
    chain = [innermost]
    while chain[-1] is not None:
        chain.append(chain[-1].outer_context)
    return chain


def _order(first: Operation, second: Operation) -> None:
    """Make ``second`` wait for ``first``, across the branches and loops that they are in."""
    around_first, around_second = _contexts(first), _contexts(second)
    shared = next(context for context in around_first if context in around_second)
    only_first = around_first[: around_first.index(shared)]
    only_second = around_second[: around_second.index(shared)]
    if only_first and only_second and _are_alternatives(only_first[-1], only_second[-1]):
        return
    loops = [context for context in only_second if context.IsWhileContext()]
    waiting = loops[-1].loop_enters[0].op if loops else second
    waiting._add_control_input(_completion(first, shared))


def _are_alternatives(one: object, other: object) -> bool:
    both_branches = one.IsCondContext() and other.IsCondContext()
    return bool(both_branches and one.pred is other.pred and one.branch != other.branch)


def _completion(op: Operation, outside: object) -> Any:
    """An op in the context ``outside`` that runs once ``op`` has run or was skipped."""
    contexts = _contexts(op)
    for context in contexts[: contexts.index(outside)]:
        if context.IsWhileContext():
            merge = next(c for c in context.loop_enters[0].consumers() if "Merge" in c.type)
            merge.inputs[1].op._add_control_input(op)  # The next iteration waits for it.
            op = context.loop_exits[0].op
        else:
            op = _after_branch(op, context)
    return op


def _after_branch(op: Operation, branch: Any) -> Any:
    graph, before = op.graph, op.graph._get_control_flow_context()
    try:
        graph._set_control_flow_context(branch)
        with tf.control_dependencies([op]):
            taken = tf.identity(branch.pivot)
        graph._set_control_flow_context(branch.outer_context)
        skipped = _flow.switch(branch.pred, branch.pred)[1 - branch.branch]
        return _flow.merge([taken, skipped])[0].op
    finally:
        graph._set_control_flow_context(before)


def ordered(function: Callable[..., Any]) -> Callable[..., list[Any]]:
    """The function, with results that wait for all of its updates. For the inside of a cluster."""

    @unconverted
    def in_order(*inputs: object) -> list[Any]:
        outputs, effects = in_program_order(lambda _: function(*inputs), ())
        with tf.control_dependencies(effects):
            return [tf.identity(output) for output in outputs]

    return in_order
