"""Tell which expressions stand for Keras's inputs, or for what layers make of them."""

from __future__ import annotations

import re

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


class KerasTensors:
    """A variable counts if any of its values does, wherever in the script it is given."""

    def __init__(self, script: Script) -> None:
        self._script = script
        self._bound: set[Node] = set()
        known = -1
        while known < len(self._bound):
            known = len(self._bound)
            self._spread()

    def _spread(self) -> None:
        script = self._script
        for each in script.all(cst.Assign, cst.AugAssign, cst.For, cst.Return):
            value = each.iter if isinstance(each, cst.For) else each.value
            if value is None or value not in self:
                continue
            if isinstance(each, cst.Return):
                self._bound.add(next(script.ancestors(each, cst.FunctionDef), None))
                continue
            for target in getattr(each, "targets", [each]):
                parts = getattr(target.target, "elements", None)
                self._bound.update([part.value for part in parts] if parts else [target.target])
        for call in script.all(cst.Call):
            for function in self._definitions(call):
                parameters = [each for each in function.params.params if each.name.value != "self"]
                by_name = {each.name.value: each for each in parameters}
                for given, parameter in zip(call.args, [*parameters, *[None] * len(call.args)]):
                    if given.value in self:
                        self._bound.add(
                            by_name.get(given.keyword.value) if given.keyword else parameter
                        )

    def _definitions(self, call: Node) -> list[Node]:
        script = self._script
        if isinstance(call.func, cst.Attribute) and script.text(call.func.value) == "self":
            methods = script.all(cst.FunctionDef)
            return [each for each in methods if each.name.value == call.func.attr.value]
        return [each for each in script.targets(call.func) if isinstance(each, cst.FunctionDef)]

    def __contains__(self, node: Node) -> bool:
        script = self._script
        if isinstance(node, cst.Call):
            return self._is_made_by(node)
        if isinstance(node, cst.Attribute) and node.attr.value in _ENDS:
            if not script.name(node) and script.text(node.value) not in ("self", "args", "FLAGS"):
                return True
        if isinstance(node, (cst.Name, cst.Attribute)):
            return any(target in self._bound for target in script.targets(node))
        if isinstance(node, cst.Subscript):
            return node.value in self
        holders = (cst.BinaryOperation, cst.UnaryOperation, cst.List, cst.Tuple, cst.Element)
        return isinstance(node, holders) and any(child in self for child in node.children)

    def _is_made_by(self, call: Node) -> bool:
        script, name = self._script, self._script.callee(call)
        if re.fullmatch(_INPUT, name):
            return True
        if script.is_call(call.func, r"tf\.keras\.layers\.\w+"):
            functions = script.ancestors(call, cst.FunctionDef)
            return not any(each.name.value in _CALLED_WITH_DATA for each in functions)
        definitions = self._definitions(call)
        if definitions:
            return any(each in self._bound for each in definitions)
        is_class = any(isinstance(each, cst.ClassDef) for each in script.targets(call.func))
        if is_class or re.fullmatch(_GIVES_NO_TENSOR, name):
            return False
        return any(each.value in self for each in call.args)
