"""One trace of a step that is written for one device, on replicas that each have some rows."""

from __future__ import annotations

import functools
from typing import Any, Callable, Iterable, Mapping, Sequence

from tfcompat._platform.protocols import Tensor, Variable
from tfcompat._platform.replica_context import Replica
from tfcompat._platform.tf import flatten, is_tensor, pack, tf
from tfcompat._steps.replicas.results import Results
from tfcompat._steps.replicas.rows import batch_norm, by_contract, derivatives, one_device
from tfcompat._steps.replicas.rows import follower as following
from tfcompat._steps.replicas.rows.follower import Follower
from tfcompat._steps.replicas.rows.layouts import MEAN, SUM, WHOLE, Layout, Rows
from tfcompat._steps.replicas.rows.ledger import Ledger
from tfcompat._steps.user_lines import UserLines

#: The patches under which a step is split.
GROUPS = (
    following.patches,
    derivatives.patches,
    one_device.patches,
    by_contract.patches,
    batch_norm.unfusing,
    batch_norm.patches,
)


class SplitStep:
    """Puts a follower on each replica, and joins what the replicas return."""

    def __init__(
        self, variables: Sequence[Variable], kept: Mapping[int, Layout] | None = None
    ) -> None:
        """``variables`` are those that the step is known to reach.

        With ``kept``, the results stay the replicas' own, and those leaves get these layouts.
        """
        self._variables, self._kept = variables, kept
        self._ledger = Ledger()
        self._lines = UserLines()
        #: How each leaf of the step's result is laid out.
        self._layouts: list[Layout] = []
        #: The digest of what the first replica of this process does.
        self.outcome = 0

    @property
    def must_run_whole(self) -> bool:
        """Whether this trace is to be dropped."""
        return self._ledger.obstacle is not None

    def note_error(self, error: Exception) -> None:
        """The trace has failed."""
        last_line = (str(error).strip().splitlines() or [""])[-1].strip()
        self._ledger.give_up(
            f"an error that only they get ({type(error).__name__}: {last_line})", None
        )

    def compare(self, outcomes: Iterable[int]) -> None:
        """Give the step up unless other replicas have traced it to the same ``outcome``."""
        if any(each != self.outcome for each in outcomes):
            what = "a value that Python gives anew each time, such as an unseeded random number"
            self._ledger.give_up(what, None)

    def run(self, replica: Replica, rows: Sequence[Any], step: Callable[[], Any]) -> Any:
        """On one replica: the step's result, in tensors that ``joined`` can take."""
        follower = replica.follower = Follower(replica, self._ledger)
        for column in rows:
            if is_tensor(column):
                follower.declare(column, Rows())
            else:
                follower.give_up(f"an input that is a {type(column).__name__}")
        follower.note_variables(self._variables)
        try:
            creator = functools.partial(_made_unfollowed, follower)
            with tf.variable_creator_scope(creator):
                structure, leaves = flatten(step())
                leaves = [self._returned(follower, *each) for each in enumerate(leaves)]
            follower.finish()
            self.outcome = self.outcome if replica.position else follower.digests.outcome
            self.compare([follower.digests.outcome])
            self._layouts = [follower.layout_of(leaf) for leaf in leaves]
        finally:
            replica.follower = None
        return pack(structure, leaves)

    def _returned(self, follower: Follower, at: int, leaf: Any) -> Any:
        if self._kept is not None:
            lacks_count = follower.replica.notes.lacks_count(leaf)
            wanted = SUM if lacks_count else self._kept.get(at)
            leaf = leaf if wanted is None else follower.as_layout(leaf, wanted)
        return _joinable(follower, leaf)

    def joined(self, results: Results) -> Results:
        """From the replicas' results, those of one device."""
        columns = zip(self._layouts, zip(*results.values))
        values = [_joined(*each, results.shares or ()) for each in columns]
        return Results(results.structure, [values], None, 1)

    def warning(self, replicas: int) -> str | None:
        """What keeps the step from using all replicas. Ask while the trace is alive."""
        obstacle, repeated = self._ledger.obstacle, self._ledger.repeated_from
        if obstacle is not None:
            return (
                f"The step cannot be split among the {replicas} replicas, because of "
                f"{obstacle.what}{self._place(obstacle.op)}. It runs on the whole batch, so the "
                "results are right, but come no faster than on one device. Take that out of the "
                "step to use all replicas."
            )
        if repeated is not None:
            return (
                f"The op {repeated.type}{self._place(repeated)} needs the whole batch, so each of "
                f"the {replicas} replicas takes all rows through the layers after it. The results "
                "are right, but come more slowly. Move it into the input pipeline if you can."
            )
        return None

    def _place(self, op: Any) -> str:
        line = op and self._lines.of(op)
        return f" ({line})" if line else f" ({op.name})" if op and op.type != "NoOp" else ""


def _made_unfollowed(follower: Follower, create: Callable[..., Any], **options: object) -> Any:
    # Only the first replica makes a variable, so its initial value cannot wait for the others.
    with follower.looking(away=True):
        return create(**options)


def _joinable(follower: Follower, leaf: Any) -> Any:
    layout = follower.layout_of(leaf)
    follower.digests.count([leaf])
    in_order = isinstance(layout, Rows) and layout.extent.blocks == 1 and not layout.uncut
    if in_order or layout in (WHOLE, SUM, MEAN):
        return leaf
    whole = follower.as_layout(leaf, WHOLE)
    with follower.looking(away=True):
        whole = tf.identity(whole)
    follower.declare(whole, WHOLE)
    return whole


def _joined(layout: Layout, column: Sequence[Tensor], shares: Sequence[Any]) -> Any:
    if isinstance(layout, Rows):
        return tf.concat(list(column), layout.axis)
    if layout is MEAN:
        column = [each * tf.cast(share, each.dtype) for each, share in zip(column, shares)]
    return tf.add_n(list(column)) if layout in (SUM, MEAN) else column[0]
