"""Trace a step of ``run_replica``: by TensorFlow's rule for replicas, or as one device's."""

from __future__ import annotations

import enum
import functools
from typing import Any, Callable, NamedTuple, Sequence, Tuple, TypeVar

from tfcompat._errors import InputError
from tfcompat._platform.generations import runtime
from tfcompat._platform.protocols import Strategy
from tfcompat._platform.tf import dims, is_tensor, tf
from tfcompat._portable.draws import TracedStep
from tfcompat._steps.attempts import Attempts, or_else
from tfcompat._steps.guards.reads import ReadTracker
from tfcompat._steps.replicas import splitting
from tfcompat._steps.replicas.losses.convention import Alone, judge
from tfcompat._steps.replicas.python_draws import PythonDraws
from tfcompat._steps.replicas.trace import Manner, can_split

Traced = TypeVar("Traced")


class Inputs(NamedTuple):
    """The tensors that a step is traced on."""

    batch: Sequence[Any]
    #: Each replica gets all of each.
    shared: Sequence[Any]
    #: Distributed values, of which each replica gets its part.
    spread: Sequence[Any]
    #: After ``set_deterministic``: which step this is.
    traced_step: TracedStep | None


#: Builds the step's graph, and gives the structure and the tensors of its result.
Body = Callable[[Inputs], Tuple[Any, Sequence[Any]]]


class _Rows(enum.Enum):
    AS_GIVEN = enum.auto()
    #: The parts of each distributed value are joined, and count as columns of the batch.
    JOINED = enum.auto()
    OF_ONE_REPLICA = enum.auto()


class CustomTrace:
    """Makes one program."""

    def __init__(
        self,
        strategy: Strategy,
        step: Callable[[Sequence[Any], Sequence[Any]], Any],
        reduce: str | None,
        draws: PythonDraws | None,
    ) -> None:
        """``step`` takes a replica's rows, and then its shared and its distributed values."""
        self._strategy, self._step, self._reduce, self._draws = strategy, step, reduce, draws
        #: The inputs of the last trace.
        self._inputs = Inputs((), (), (), None)

    def program(self, whole: bool, compile: Callable[[Body], Traced]) -> Traced:
        """What ``compile`` makes of the trace that is right."""
        return self._right_trace(whole, compile)[0]

    def in_place(self, whole: bool, inputs: Inputs) -> tuple[Any, Sequence[Any]]:
        """Add the step's ops to the user's graph, or run them at once."""
        if self._strategy.num_replicas_in_sync == 1:
            return self.program(whole, lambda body: body(inputs))
        with (
            ReadTracker()
        ):  # Ops cannot be taken out of a graph, so the attempts are made in others.
            _, attempts, rows = self._right_trace(
                whole, lambda body: runtime.trace_aside(lambda: body(inputs)[1])
            )
            return attempts.once(lambda: self._trace(attempts, rows, inputs))

    def _right_trace(
        self, whole: bool, compile: Callable[[Body], Traced]
    ) -> tuple[Traced, Attempts, _Rows]:
        # If the batch is to stay ``whole``, both kinds of step mean the same.

        def tracing(attempts: Attempts, rows: _Rows) -> Callable[[], Traced]:
            return lambda: compile(functools.partial(self._trace, attempts, rows))

        by_rule = Attempts(self._strategy, Manner(whole=whole, by_rule=True), self._draws)
        program = by_rule.until_right(tracing(by_rule, _Rows.AS_GIVEN))
        counts = None if whole else by_rule.counts
        found = judge(counts, lambda: self._alone(tracing)) if counts else None
        if found is None:
            return program, by_rule, _Rows.AS_GIVEN
        if (self._inputs.batch or self._inputs.spread) and not found.has_all_rows:
            line = by_rule.lines.of(found.op) or found.op.name
            raise InputError(
                f"The step's loss ({line}) is written for one device, but the step cannot run on "
                "the rows of all replicas together, so each would add a whole update. Average the "
                "losses of the examples with tfcompat.average_loss there."
            )
        rows = self._row_count() if found.has_all_rows else 0
        whole = rows is not None and not can_split(self._strategy, rows)
        manner = Manner(as_one_device=True, whole=whole, by_rule=True)
        attempts = Attempts(self._strategy, manner, self._draws, found.results)
        return attempts.until_right(tracing(attempts, _Rows.JOINED)), attempts, _Rows.JOINED

    def _alone(self, tracing: Callable[[Attempts, _Rows], Callable[[], object]]) -> Alone:
        attempts = Attempts(self._strategy, Manner(whole=True, by_rule=True), self._draws)
        has_all_rows = self._has_rows_to_join() and or_else(
            lambda: attempts.once(tracing(attempts, _Rows.JOINED)) is not None,
            lambda _: False,  # It spells out a replica's rows.
        )
        if not has_all_rows:
            attempts.once(tracing(attempts, _Rows.OF_ONE_REPLICA))
        assert attempts.counts
        return Alone(attempts.counts.notes, has_all_rows)

    def _parts(self) -> list[Sequence[Any]]:
        return [runtime.components(self._strategy, each) for each in self._inputs.spread]

    def _has_rows_to_join(self) -> bool:
        parts = self._parts()
        if not parts:
            return bool(self._inputs.batch)
        shapes = [[dims(part) if is_tensor(part) else None for part in each] for each in parts]
        if self._inputs.batch or runtime.spans_workers(self._strategy) or not all(map(all, shapes)):
            return False
        rows = {tuple(shape[0] for shape in each if shape) for each in shapes}
        others = [{tuple(shape[1:]) for shape in each if shape} for each in shapes]
        return len(rows) == 1 and all(len(each) == 1 for each in others)

    def _row_count(self) -> int | None:
        """The number of all rows, if the graph knows it."""
        parts = self._inputs.batch[:1] or self._parts()[0]
        sizes: list[Any] = [(dims(each) or [None])[0] for each in parts]
        return None if None in sizes else sum(sizes)

    def _trace(self, attempts: Attempts, way: _Rows, inputs: Inputs) -> tuple[Any, list[Any]]:
        self._inputs = inputs
        batch, shared, spread, traced_step = inputs
        if way is _Rows.JOINED:
            batch, spread = [*batch, *(tf.concat(list(each), 0) for each in self._parts())], []
        if way is _Rows.OF_ONE_REPLICA:
            batch = splitting.split(batch, self._strategy.num_replicas_in_sync).shards[0]

        def step(rows: Sequence[Any], parts: Sequence[Any]) -> Any:
            if attempts.split:  # Python would take a replica's number of rows for the batch's.
                rows = [splitting.with_unknown_rows(column) for column in rows]
            return self._step(rows[: len(inputs.batch)], [*parts, *rows[len(inputs.batch) :]])

        return attempts.run(step, batch, [*shared, *spread], traced_step).reduced(self._reduce)
