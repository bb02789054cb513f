"""Follow the batch's rows through one replica's step, while its ops are being made."""

from __future__ import annotations

import contextlib
from typing import Any, Callable, Iterator, Mapping, Sequence

from tfcompat._platform import graphs, replica_context
from tfcompat._platform.generations import framework, runtime
from tfcompat._platform.patching import Patches, Span
from tfcompat._platform.protocols import Operation, Tensor, Variable
from tfcompat._platform.replica_context import Replica
from tfcompat._platform.tf import default_graph, dims, is_tensor, tf
from tfcompat._steps.replicas.rows import sameness
from tfcompat._steps.replicas.rows.exchange import Exchange
from tfcompat._steps.replicas.rows.layouts import (
    SUM,
    WHOLE,
    CannotSplit,
    Handle,
    Layout,
    Rows,
    Spread,
    Unknown,
    is_whole,
    serves_as,
)
from tfcompat._steps.replicas.rows.ledger import Ledger
from tfcompat._steps.replicas.rows.nested import Inspection, with_cause
from tfcompat._steps.replicas.rows.node import Node, Plan
from tfcompat._steps.replicas.rows.repeated_work import RepeatedWork
from tfcompat._steps.replicas.rows.rules import effects, lists, picking, plan_for

#: Makes an op of a type from inputs.
Make = Callable[[str, Sequence[Tensor]], Operation]


def active() -> Follower | None:
    """The follower of the replica that is being traced, unless it is looking away."""
    replica = replica_context.current()
    follower = replica and replica.follower
    return follower if follower and not follower.is_away else None


patches = Patches(Span.TRACE, order=1)


@patches.wrap(
    "tf.Graph._create_op_internal",
    reason="An op that couples rows must get its inputs from all replicas.",
    when="internal_op_creation",
)
@patches.wrap(
    "tf.Graph.create_op",
    reason="The same, where ops are made by this method.",
    when="not internal_op_creation",
)
@graphs.around_op_creation
def _follow_ops(
    make: Make, graph: object, kind: str, inputs: Sequence[Tensor], *details: object
) -> Any:
    replica = replica_context.current()
    if replica is None or replica.follower is None:
        return make(kind, inputs)
    return replica.follower.make(make, graph, kind, inputs, *details)


class Follower:
    """Gives each op its inputs in a layout that it can take, and notes what it returns."""

    def __init__(self, replica: Replica, ledger: Ledger) -> None:
        self.replica, self.ledger = replica, ledger
        self.exchange = Exchange(replica)
        self.digests = sameness.Digests()
        self.is_away = False
        #: While it looks away: is told of each op that is made.
        self._watch: Callable[[Node, Operation], None] | None = None
        self._context = graphs.control_flow_context()
        self._conversions: dict[tuple[int, Layout], Tensor] = {}
        self._repeated = RepeatedWork(ledger)
        self._loop_heads: list[Operation] = []
        self._reads: set[Handle] = set()

    @property
    def at_top(self) -> bool:
        """Whether ops now go into the step itself. Only there can replicas meet."""
        in_graph = default_graph() is self.replica.graph
        return in_graph and graphs.control_flow_context() is self._context

    @contextlib.contextmanager
    def looking(
        self, away: bool, watch: Callable[[Node, Operation], None] | None = None
    ) -> Iterator[None]:
        """Look away or back, inside a ``with``. While it looks away, ops are made as written."""
        before, self.is_away, self._watch = (self.is_away, self._watch), away, watch
        try:
            yield
        finally:
            self.is_away, self._watch = before

    def layout_of(self, value: object) -> Layout:
        """Give the layout of a tensor in the step's graph. Numbers and variables are whole."""
        return self.ledger.layout_of(value) if is_tensor(value) else WHOLE  # type: ignore[arg-type]

    def declare(self, tensor: Tensor, layout: Layout | Tensor) -> None:
        """Say what a tensor's layout is, or that it is that of another tensor."""
        tensor = graphs.captured(tensor)
        if layout is not WHOLE:
            self.digests.set_apart(tensor)
        if tensor.graph is not self.replica.graph:
            self.ledger.given[id(tensor)] = tensor, layout
        else:
            known: Any = self.layout_of(layout) if is_tensor(layout) else layout
            self.ledger.note(tensor, known, None if known in (WHOLE, Spread.ZERO) else self)

    def note_variables(self, variables: Sequence[Variable]) -> None:
        """The replicas add to their own copies of a metric's variable, which is read as the sum."""
        for variable in map(framework.tf_variable, variables):
            is_local = runtime.is_distributed(variable) and not runtime.is_mirrored(variable)
            if not (is_local and variable.aggregation.name == "SUM"):
                continue
            with self.looking(away=True):
                tensor = graphs.captured(variable.handle, self.replica.graph)
            handle: Any = self.ledger.layout_of(tensor)
            if handle.holds is not SUM and handle in self._reads:
                self.give_up(f"the variable {variable.name}, which is read as one replica's part")
            handle.holds = SUM

    def give_up(self, what: str) -> None:
        """The step must run whole because of what it does here."""
        with self.looking(away=True):
            self.ledger.give_up(what, tf.no_op())

    def forget_conversions(self) -> None:
        """A tape knows only the conversions that were made while it watched."""
        self._conversions.clear()

    def as_layout(self, tensor: Tensor, wanted: Layout) -> Tensor:
        """The tensor in the wanted layout. If that cannot be, the step is given up."""
        try:
            return self._converted(tensor, wanted)
        except CannotSplit as error:
            self._give_up_at(error.cause or tensor.op)
            return tensor

    def settled(self, value: Any) -> Any:
        """A tensor as a replica's own rows, or else whole. Anything else stays as it is."""
        layout = self.layout_of(value)
        if is_whole(layout):
            return value
        return self.as_layout(value, layout.at(layout.axis) if isinstance(layout, Rows) else WHOLE)

    def row_by_row(self, call: Callable[..., Any], first: Tensor, *others: Tensor) -> Any:
        """A call that is known to treat each row by itself. Its result is laid out as ``first``."""
        if self.is_away or (others and not self.at_top):
            return call(first, *others)
        first = self.settled(first) if self.at_top else first
        laid_out = [self.as_layout(each, self.layout_of(first)) for each in others]
        with self.looking(away=True):
            result = call(first, *laid_out)
        if is_tensor(result):
            self.declare(result, first)
        return result

    def _converted(self, tensor: Tensor, wanted: Layout) -> Tensor:
        layout = self.layout_of(tensor)
        if serves_as(layout, wanted):
            return tensor
        if not self.at_top:
            raise CannotSplit(getattr(layout, "cause", None))
        key = id(tensor), wanted
        if key not in self._conversions:
            with self.looking(away=True), graphs.plainly("all_replicas"):
                result = self.exchange.converted(tensor, layout, wanted)
            self.ledger.note(result, wanted, self)
            self._conversions[key] = result
            if self.replica.notes:
                self.replica.notes.graph.stands_for[id(result)] = tensor
        return self._conversions[key]

    def _give_up_at(self, op: Operation) -> None:
        self.ledger.give_up(f"the op {op.type}", op)

    def make(
        self,
        make: Make,
        graph: object,
        kind: str,
        inputs: Sequence[Tensor],
        attributes: Mapping[str, Any],
        stateful: bool,
    ) -> Operation:
        """Stands in for the making of each op on this replica."""
        node = Node(kind, inputs, lambda: attributes, self.ledger.layout_of)
        if self.is_away:
            return self._made_unseen(node, make(kind, inputs))
        if kind in effects.SUMMARIES and isinstance(self.replica.index, int) and self.replica.index:
            make = self._silenced(make)
        if graph is not self.replica.graph:
            return make(kind, [self._without_replica_id(each) for each in inputs])
        return self._followed(make, node, attributes, stateful)

    def _without_replica_id(self, tensor: Tensor) -> Any:
        # This conversion needs no other replica, so a branch or a loop can make it.
        _, layout = self.ledger.given.get(id(tensor), (None, None))
        return tf.zeros([], tensor.dtype) if layout is Spread.ZERO else tensor

    def _silenced(self, make: Make) -> Make:
        def stand_in(_: str, inputs: Sequence[Tensor]) -> Operation:
            with self.looking(away=True):
                op = tf.identity_n(list(inputs))[0].op
            self.ledger.unfollowed.discard(op)
            self.ledger.silenced.add(op)
            return op

        return stand_in

    def _made_unseen(self, node: Node, op: Operation) -> Operation:
        if self._watch:
            self._watch(node, op)
        if op.graph is not self.replica.graph:
            self.ledger.unfollowed.add(op)
        elif not all(map(is_whole, node.layouts)):
            for tensor in op.outputs:
                self.ledger.note(tensor, Unknown(op), self)
        return op

    def _followed(
        self, make: Make, node: Node, attributes: Mapping[str, Any], stateful: bool
    ) -> Operation:
        inspection = Inspection(self.ledger, self.replica.graph)
        is_nested, failure, inputs = inspection.covers(node.kind), None, node.inputs
        layouts = list(node.layouts)
        try:
            plan = inspection.plan(node) if is_nested else plan_for(node, stateful)
            inputs = [
                tensor if wanted is None else self._converted(tensor, wanted)
                for tensor, wanted in zip(inputs, plan.inputs)
            ]
        except CannotSplit as error:
            plan, failure = node.as_it_is(WHOLE), error
        op = make(node.kind, inputs)
        if failure is not None:
            self._give_up_at(failure.cause or op)
        if any(self.ledger.owner_of(tensor) not in (None, self) for tensor in node.inputs):
            self.ledger.give_up("a tensor that it keeps in an attribute, which replicas share", op)
        written = inspection.written if is_nested else effects.written_by(node)
        settings = sameness.of_settings(
            node.kind * (not is_nested), attributes, inspection.constants
        )
        self.digests.see(op, node.inputs, settings)
        if written:
            self.digests.count(node.inputs, settings)
        self._note_effects(op, node, written)
        self._note_outputs(op, plan)
        self._repeated.see(op, node.inputs, layouts, plan)
        return op

    def _note_effects(self, op: Operation, node: Node, written: list[Handle]) -> None:
        self._reads.update(each for each in node.layouts if isinstance(each, Handle))
        for handle in written:
            handle.writer = self.replica.position if handle.writer is None else handle.writer
            if handle.writer != self.replica.position:
                self.ledger.give_up("a variable or a table that was made outside the scope", op)
        if picking.looks_up_without_rows(node) and not self.at_top:
            self.ledger.has_nested_lookup_without_rows = True
        if node.kind == "Merge":
            self._loop_heads.append(op)

    def _note_outputs(self, op: Operation, plan: Plan) -> None:
        is_own = any(graphs.is_resource(each) or self.ledger.owner_of(each) for each in op.inputs)
        for index, tensor in enumerate(op.outputs):
            layout = with_cause(plan.output(index), op)
            if isinstance(layout, Rows) and dims(tensor) is not None:
                if len(tensor.shape) <= layout.axis:
                    layout = Unknown(op)
                elif dims(tensor)[layout.axis] is not None:  # type: ignore[index]
                    graphs.forget_size(tensor, layout.axis)
            if not graphs.is_resource(tensor):
                self.ledger.note(tensor, layout, self if is_own or layout is not WHOLE else None)
            elif isinstance(layout, Handle):
                self.ledger.note(tensor, layout, None)

    def finish(self) -> None:
        """The older kind of loop is closed only after its body has been made."""
        for op in self._loop_heads:
            if not lists.loop_keeps_layout(
                Node.of(op, self.layout_of), self.layout_of(op.outputs[0])
            ):
                self.ledger.give_up("a loop that mixes the rows", op)
