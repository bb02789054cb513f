"""Tell from a graph which variables a run of it updates."""

from __future__ import annotations

import collections
import functools
import re
from typing import Any, Callable, Iterable, Iterator, NamedTuple, Sequence

#: These ops change the variable that is their first input by a step.
_IN_PLACE = re.compile(r"(Resource)?((Sparse)?Apply|Scatter(Nd)?[A-MO-Z])|Assign(Add|Sub)")
_ASSIGNING = ("Assign", "AssignVariableOp")
#: These hand a variable on.
_PASSING = re.compile(r"(Ref)?(Identity|Switch|Enter)$")
#: The first input of these chooses a function, and the others are its arguments.
_BRANCHING = re.compile(r"(Stateless)?(If|Case)$")
_CALLING = re.compile(r"(Stateless)?(If|Case|While)$|(Stateful|TPU)?PartitionedCall$")
_GRADIENT = re.compile(r"(^|/)(gradient_tape|gradients(_\d+)?)/")


class Effects(NamedTuple):
    """What some ops do. It holds names, and so keeps no graph alive."""

    #: The ops of the variables that get a value which depends on their own.
    updated: frozenset[str]
    #: They give a variable any other value, as initializers and loaders do.
    assigns: bool
    takes_gradients: bool


def ancestors(roots: Iterable[Any], with_control: bool = True) -> Iterator[Any]:
    """The ops that must run for these to run, with these. The nearest come first."""
    waiting = collections.deque(roots)
    seen = set(waiting)
    while waiting:
        op = waiting.popleft()
        yield op
        for each in [tensor.op for tensor in op.inputs] + list(op.control_inputs) * with_control:
            if each not in seen:
                seen.add(each)
                waiting.append(each)


def effects_of(ops: Sequence[Any], graph: Any) -> Effects:
    """Look through the ops, and through the functions that they call."""
    library = functools.lru_cache(None)(
        lambda: {each.signature.name: each for each in graph.as_graph_def().library.function}
    )
    updated, assigns = set(), False
    for op in ops:
        if _IN_PLACE.match(op.type):
            updated.add(_source(op.inputs[0]).name)
        elif op.type in _ASSIGNING:
            variable = _source(op.inputs[0])
            if variable in ancestors([op.inputs[1].op], with_control=False):
                updated.add(variable.name)
            else:
                assigns = True
        elif _CALLING.match(op.type) and any(each.dtype.name == "resource" for each in op.inputs):
            places = _written_inputs(op.node_def, library)
            updated.update(_source(op.inputs[place]).name for place in places)
    takes_gradients = any(op.type.endswith("Grad") or _GRADIENT.search(op.name) for op in ops)
    return Effects(frozenset(updated), assigns, takes_gradients)


def _source(tensor: Any) -> Any:
    return _source(tensor.op.inputs[0]) if _PASSING.match(tensor.op.type) else tensor.op


def _written_inputs(node: Any, library: Callable[[], dict[str, Any]]) -> set[int]:
    """The places of the inputs that a node writes to, by itself or in the functions it calls."""
    if _IN_PLACE.match(node.op) or node.op in _ASSIGNING:
        return {0}
    if not _CALLING.match(node.op):
        return set()
    names = [each.name for value in node.attr.values() for each in (value.func, *value.list.func)]
    offset = bool(_BRANCHING.match(node.op))
    functions = filter(None, map(library().get, names))
    return {offset + place for each in functions for place in _written_arguments(each, library)}


def _written_arguments(function: Any, library: Callable[[], dict[str, Any]]) -> set[int]:
    places = {each.name: place for place, each in enumerate(function.signature.input_arg)}
    passed = {node.name: node.input[0] for node in function.node_def if _PASSING.match(node.op)}
    written = set()
    for node in function.node_def:
        for place in _written_inputs(node, library):
            name = node.input[place].partition(":")[0]
            while name in passed:
                name = passed[name].partition(":")[0]
            written.add(places.get(name, -1))
    return written - {-1}
