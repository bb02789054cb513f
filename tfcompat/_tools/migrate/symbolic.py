"""Tell which expressions stand for Keras's inputs, or for what layers make of them."""

from __future__ import annotations

import collections
import re
from typing import Iterator

import libcst as cst

from tfcompat._tools.migrate.script import Script
from tfcompat._tools.migrate.tree import Node

_INPUT = r"tf\.keras\.(layers\.)?Input"
_GIVES_NO_TENSOR = (
    r"tf\.keras\.((models\.)?(Model|Sequential)|applications\.\w+|backend\.int_shape)"
)
_ENDS = ("input", "inputs", "output", "outputs")
#: Keras calls these with real tensors.
_CALLED_WITH_DATA = ("call", "train_step", "test_step")
_HOLDERS = (cst.BinaryOperation, cst.UnaryOperation, cst.List, cst.Tuple, cst.Element)


def keras_tensors(script: Script) -> set[Node]:
    """A variable counts if any of its values does, wherever in the script it is given."""
    return script.remembered("keras tensors", lambda: _Flow(script).reached())


class _Flow:
    """Follows tensors from where they are made, through expressions, variables and functions."""

    def __init__(self, script: Script) -> None:
        self._script = script
        self._functions = collections.defaultdict(list)
        for function in script.all(cst.FunctionDef):
            self._functions[function.name.value].append(function)
        self._callers = collections.defaultdict(list)
        for call in script.all(cst.Call):
            self._callers[self._own_function(call)].append(call)

    def reached(self) -> set[Node]:
        found = set(self._sources())
        pending = list(found)
        while pending:
            new = set(self._next(pending.pop())) - found - {None}
            found |= new
            pending += new
        return found

    def _sources(self) -> Iterator[Node]:
        script = self._script
        yield from script.calls(_INPUT)
        for layer in script.calls(r"tf\.keras\.layers\.\w+"):
            functions = script.ancestors(layer, cst.FunctionDef)
            if not any(each.name.value in _CALLED_WITH_DATA for each in functions):
                yield from [script.parent(layer)] * isinstance(script.parent(layer), cst.Call)
        for node in script.attributes(*_ENDS):
            if not script.name(node) and script.text(node.value) not in ("self", "args", "FLAGS"):
                yield node

    def _own_function(self, call: Node) -> str:
        """The name of the script's function that is called. Empty for all else."""
        if isinstance(call.func, cst.Attribute):
            name = call.func.attr.value if self._script.text(call.func.value) == "self" else ""
        else:
            name = call.func.value if isinstance(call.func, cst.Name) else ""
        return name if name in self._functions else ""

    def _next(self, node: Node) -> Iterator[Node]:
        """The nodes and variables that take this one's value."""
        script, parent = self._script, self._script.parent(node)
        if isinstance(node, str):  # A function that returns a tensor.
            yield from self._callers[node]
        elif parent is None:  # A variable.
            yield from node.reads
        elif isinstance(parent, _HOLDERS) or (
            type(parent) is cst.Subscript and parent.value is node
        ):
            yield parent
        elif isinstance(parent, cst.Return):
            yield next(script.ancestors(parent, cst.FunctionDef)).name.value
        elif isinstance(parent, (cst.Assign, cst.AugAssign, cst.For)):
            for each in getattr(parent, "targets", [parent]):
                parts = [part.value for part in getattr(each.target, "elements", ())]
                yield from map(script.variable, parts or [each.target])
        elif isinstance(parent, cst.Arg) and isinstance(script.parent(parent), cst.Call):
            yield from self._given(script.parent(parent), parent)

    def _given(self, call: Node, argument: Node) -> Iterator[Node]:
        script, name = self._script, self._own_function(call)
        for function in self._functions[name] if name else ():
            parameters = [each for each in function.params.params if each.name.value != "self"]
            for at, each in enumerate(parameters):
                if (
                    argument.keyword.value == each.name.value
                    if argument.keyword
                    else argument in call.args[at : at + 1]
                ):
                    yield script.variable(each)
        is_class = any(isinstance(each, cst.ClassDef) for each in script.targets(call.func)[:1])
        if not (name or is_class or re.fullmatch(_GIVES_NO_TENSOR, script.callee(call))):
            yield call
