"""Plan a branch, a loop or a function call from its finished graph.

Replicas cannot meet inside one. So it takes split inputs only if nothing in it needs a conversion.
"""

from __future__ import annotations

import functools
from typing import Any, Sequence

from tfcompat._platform import graphs
from tfcompat._platform.protocols import Operation, Tensor
from tfcompat._steps.replicas.rows import sameness
from tfcompat._steps.replicas.rows.layouts import (
    FIRST,
    WHOLE,
    CannotSplit,
    Handle,
    Items,
    Layout,
    Unknown,
    common,
    is_whole,
    serves_as,
)
from tfcompat._steps.replicas.rows.ledger import Ledger
from tfcompat._steps.replicas.rows.node import Node, Plan
from tfcompat._steps.replicas.rows.rules import effects, picking, plan_for

_BRANCHES = ("If", "StatelessIf", "Case", "StatelessCase")
_LOOPS = ("While", "StatelessWhile")
_CALLS = ("PartitionedCall", "StatefulPartitionedCall")
_CHECKING = {"Assert", "Const", "Identity", "NoOp", "Placeholder"}


def with_cause(layout: Layout, op: Operation) -> Layout:
    """A rule does not know the op that it plans."""
    if isinstance(layout, Unknown) and layout.cause is None:
        return Unknown(op, layout.auxiliary)
    return layout


class Inspection:
    """One look at one op of the step's own graph, and at all that is nested in it."""

    def __init__(self, ledger: Ledger, graph: object) -> None:
        self._ledger, self._graph = ledger, graph
        #: The resources that it may change.
        self.written: list[Handle] = []
        #: The digest of the constants inside.
        self.constants = 0
        self._calls_python = False

    def covers(self, kind: str) -> bool:
        """Whether ops of this type have a graph inside."""
        return kind in (*_BRANCHES, *_LOOPS, *_CALLS) or graphs.is_function(self._graph, kind)

    def plan(self, node: Node) -> Plan:
        """Split if that is exact, and else on whole inputs."""
        if node.kind not in (*_BRANCHES, *_LOOPS):  # A tape has noted a call's inputs already.
            return self._plan(node, self._graph)
        try:
            plan = self._plan(node, self._graph)
            if not any(isinstance(each, Unknown) and not each.auxiliary for each in plan.outputs):
                return plan
        except CannotSplit:
            pass
        wanted = [None if _stays(each) else WHOLE for each in node.layouts]
        node.layouts = [each if _stays(each) else WHOLE for each in node.layouts]
        outputs = self._plan(node, self._graph).outputs
        only_draws = all(is_whole(each) for each in node.layouts)
        if only_draws and not (self.written or self._calls_python):
            outputs = [FIRST if _is_lost(each) else each for each in outputs]
        return Plan(wanted, outputs)

    def _plan(self, node: Node, graph: object) -> Plan:
        def inner(name: str) -> Any:
            return graphs.function_graph(graph, node.attribute(name).func.name)

        if node.kind in _LOOPS:
            return node.as_it_is(*self._loop(inner("cond"), inner("body"), node.layouts))
        if node.kind not in _BRANCHES:
            called = inner("f") if node.kind in _CALLS else graphs.function_graph(graph, node.kind)
            return node.as_it_is(*self._outputs(called, node.layouts), WHOLE)
        names = [each.name for each in node.attribute("branches").list.func]
        branches = [graphs.function_graph(graph, name) for name in names]
        branches = branches or [inner("then_branch"), inner("else_branch")]
        if {op.type for each in branches for op in each.get_operations()} <= _CHECKING:
            if any(op.type == "Assert" for each in branches for op in each.get_operations()):
                return effects.RULES["Assert"](node)._replace(outputs=[Unknown(None, True)])  # type: ignore[union-attr]
        columns = zip(*(self._outputs(each, node.layouts[1:]) for each in branches))
        outputs = [functools.reduce(_either, each) for each in columns]
        return Plan([WHOLE, *[None] * len(node.inputs[1:])], [*outputs, WHOLE])

    def _loop(self, condition: object, body: object, layouts: Sequence[Layout]) -> list[Layout]:
        while True:
            after = [_either(*each) for each in zip(layouts, self._outputs(body, layouts))]
            if all(map(_is_settled, layouts, after)):
                break
            layouts = after
        (goes_on,) = self._outputs(condition, after)
        if not is_whole(goes_on):
            raise CannotSplit(getattr(goes_on, "cause", None))
        return after

    def _outputs(self, graph: Any, inputs: Sequence[Layout]) -> list[Layout]:
        ledger = self._ledger
        known = {id(tensor): layout for tensor, layout in zip(graph.inputs, inputs)}

        def layout_of(tensor: Tensor) -> Layout:
            return known.get(id(tensor), WHOLE)

        for op in graph.get_operations():
            if op.type == "Placeholder":
                continue
            node = Node.of(op, layout_of)
            plan = self._unfollowed(node) if op in ledger.unfollowed else self._local(op, node)
            for index, tensor in enumerate(op.outputs):
                given: Any = ledger.given.get(id(tensor), (None, plan.output(index)))[1]
                given = layout_of(given) if graphs.is_symbolic(given) else given
                known[id(tensor)] = with_cause(given, op)
        return [layout_of(tensor) for tensor in graph.outputs]

    def _unfollowed(self, node: Node) -> Plan:
        return node.as_it_is(WHOLE if all(map(is_whole, node.layouts)) else Unknown(None))

    def _local(self, op: Operation, node: Node) -> Plan:
        """The op's plan if its inputs serve as they are. If not, its results are unknown."""
        self._calls_python |= node.kind in effects.PYTHON
        self._ledger.has_nested_lookup_without_rows |= picking.looks_up_without_rows(node)
        self.constants = sameness.of_constant(op, self.constants)
        is_nested = self.covers(node.kind) or graphs.is_function(op.graph, node.kind)
        is_silenced = op in self._ledger.silenced
        if is_silenced:
            plan = node.plan({}, WHOLE)
        else:
            plan = (
                self._plan(node, op.graph) if is_nested else plan_for(node, op.op_def.is_stateful)
            )
        written = [] if is_nested else effects.written_by(node)
        self.written += written
        unfit = [
            layout
            for layout, wanted in zip(node.layouts, plan.inputs)
            if wanted is not None and not serves_as(layout, wanted)
        ]
        if not unfit:
            return plan
        cause = next((each.cause for each in unfit if isinstance(each, Unknown)), op)
        if node.kind in ("Assert", "PrintV2", "StringFormat"):
            return node.as_it_is(Unknown(cause, auxiliary=True))
        # The replicas may take different branches, and one of them may have effects.
        if written or not op.outputs or is_silenced or (is_nested and self.written):
            raise CannotSplit(cause)
        return node.as_it_is(Unknown(cause))


def _stays(layout: Layout) -> bool:
    return isinstance(layout, Handle) or layout == Items(None)


def _is_lost(layout: Layout) -> bool:
    return isinstance(layout, Unknown) and not layout.auxiliary


def _either(one: Layout, other: Layout) -> Layout:
    return common(one, other) or WHOLE


def _is_settled(before: Layout, after: Layout) -> bool:
    return before == after or (isinstance(before, Unknown) and isinstance(after, Unknown))
