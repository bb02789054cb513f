"""What a TPU cannot run, as a step's graph and XLA's errors show it."""

from __future__ import annotations

import re
from typing import Any, Iterator

from tfcompat._platform import internals
from tfcompat._platform.protocols import Operation
from tfcompat._platform.runtime_base import Rehearsal
from tfcompat._platform.tf import tf
from tfcompat._tpu_check.origins import Origin, Origins
from tfcompat._tpu_check.report import Problem

_TO_THE_INPUTS = "Do this in the input pipeline, as in Dataset.map or a Sequence."
#: The cause and the remedy for each kind of problem.
ADVICE = {
    "py_function": ("A TPU cannot call Python.", f"Use TensorFlow's ops. Or: {_TO_THE_INPUTS}"),
    "string": ("A TPU has no strings.", _TO_THE_INPUTS),
    "float64": ("A TPU has no hardware for float64.", "Use float32."),
    "dynamic_shape": (
        "A shape depends on the data, but a TPU needs it when it compiles.",
        "Keep the shape, and multiply by a mask or use tf.where(condition, a, b).",
    ),
    "no_kernel": ("XLA has no kernel for this op.", f"Use other ops. Or: {_TO_THE_INPUTS}"),
    "xla": ("XLA refused the step.", "Replace the op, or give it constant shapes and arguments."),
    "unchecked": (
        "This build of TensorFlow cannot compile with XLA, so the step was not checked.",
        "Run the check with an official build for Linux.",
    ),
}
_AUGMENTING = ("RandomRotation", "RandomFlip")

_PYTHON = {"PyFunc", "PyFuncStateless", "EagerPyFunc"}
_DYNAMIC = re.compile(
    r"Where|Unique\w*|DynamicPartition|ListDiff|NonMaxSuppression(V[23])?|Segment\w+"
)
_SHAPES = {"Shape", "ShapeN", "Size", "Rank", "VariableShape"}
#: XLA drops these.
_IGNORED = {"Assert", "PrintV2", "StringFormat"}
#: These only carry values or direct their flow.
_PLUMBING = re.compile(
    r"Const|Identity\w*|Placeholder\w*|NoOp|Switch|Merge|Enter|Exit|NextIteration|LoopCond|"
    r"ControlTrigger|\w*(If|While|Case|PartitionedCall)|VarHandleOp|XlaClusterOutput"
)


def problem(kind: str, op: str | None, origin: Origin, detail: str = "") -> Problem:
    """A problem of this kind, with its usual words."""
    cause, remedy = ADVICE[kind]
    for name in _AUGMENTING:
        if f"({name})" in (origin.layer or ""):
            remedy = f"Use tfcompat.layers.{name}, which takes the same arguments."
    return Problem(kind, op, *origin, f"{cause} {detail}".strip(), remedy)


def in_graph(rehearsal: Rehearsal, origins: Origins, refusal: Exception | None) -> list[Problem]:
    """One problem for each kind and place. ``refusal`` is XLA's error, if there was one."""
    ops = _running(rehearsal, origins)
    found = [(kind, op) for op in ops for kind in _kinds(op, refusal is not None)]
    problems: dict[Any, Problem] = {}
    for kind, op in found:
        origin = origins.of(op)
        # An op of no known origin is mostly the gradient of one that is listed.
        if any(origin) or not any(each.kind == kind for each in problems.values()):
            problems.setdefault((kind, origin), problem(kind, op.type, origin))
    if refusal is not None and not {kind for kind, _ in found} - {"float64"}:
        return [*problems.values(), _from_error(refusal, ops, origins)]
    return list(problems.values())


def _kinds(op: Operation, refused: bool) -> Iterator[str]:
    dtypes = {tensor.dtype.base_dtype for tensor in (*op.inputs, *op.outputs)}
    if op.type in _PYTHON:
        yield "py_function"
    elif tf.string in dtypes:
        yield "string"
    elif _DYNAMIC.fullmatch(op.type):
        yield "dynamic_shape"
    elif refused and not internals.has_xla_kernel(op):
        yield "no_kernel"
    elif dtypes & {tf.float64, tf.complex128}:
        yield "float64"


def _running(rehearsal: Rehearsal, origins: Origins) -> list[Any]:
    """The ops that compute on the device: needed for a result, and not folded into constants."""
    todo, ops = list(rehearsal.roots), origins.ops()
    for graph in {op.graph for op in ops} - {rehearsal.graph}:
        if _lies_within(graph, rehearsal.graph):  # A branch, a loop's body or a nested function.
            todo += [*(tensor.op for tensor in graph.outputs), *graph.control_outputs]
    needed = set()
    while todo:
        op = todo.pop()
        if op not in needed and op.type not in _IGNORED:
            needed.add(op)
            todo += [*(tensor.op for tensor in op.inputs), *op.control_inputs]

    constant = set()
    for op in ops:
        is_source = op.type.startswith("Placeholder") or op.op_def.is_stateful or op.type in _PYTHON
        if op.type in _SHAPES or not (is_source or any(t.op not in constant for t in op.inputs)):
            constant.add(op)
    needed -= constant
    return [op for op in ops if op in needed and not _PLUMBING.fullmatch(op.type)]


def _lies_within(graph: object, outer: object) -> bool:
    while graph is not None and graph is not outer:
        graph = getattr(graph, "outer_graph", None)
    return graph is outer and hasattr(outer, "outputs")


def _from_error(refusal: Exception, ops: list[Operation], origins: Origins) -> Problem:
    text = getattr(refusal, "message", str(refusal))
    names = re.findall(r"(?:node ['`]?|\[\[)(?!node )([\w./-]+)", text)
    op = next((op for name in names for op in ops if op.name == name), None)
    lines = [line.strip() for line in text.splitlines() if re.search(r"[a-z] [a-z]+ [a-z]", line)]
    said = next((line for line in lines if not line.startswith(("File ", "Detected at"))), text)
    kind = "dynamic_shape" if "compile-time constant" in text else "xla"
    return problem(
        kind, op.type if op else None, origins.of(op) if op else Origin(), f'("{said[:300]}")'
    )
