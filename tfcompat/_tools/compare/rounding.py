"""Find out by second runs whether rounding alone explains how two runs differ.

Training amplifies rounding, so no tolerance on its results can tell. Two live runs are repeated in
lockstep, where each step starts from the same weights. A baseline holds no weights to start from.
The other run is then repeated from slightly moved weights, to see how far that alone carries it.
"""

from __future__ import annotations

import math
import statistics
from typing import NamedTuple, Sequence

from tfcompat._tools.compare import differences
from tfcompat._tools.compare.differences import JUMP, Difference, Record, Stage
from tfcompat._tools.compare.runs import Run

#: The weights are moved by some dozens of float32's steps, once each way. Whatever rounding can
#: push across the bend of an activation is then pushed across it in one of the two runs.
NUDGE = 4e-6
#: A run may differ from a baseline by this many times what the nudge has done.
MARGIN = 4.0
#: In the first step the two nudges cancel, so the mean of their losses is this near the run's own.
SYMMETRY = 1e-3
_NO_REPEAT = (
    "A second run on {} did not repeat the first, so rounding could not be told from a change. The "
    "script may lack a seed, or resume from a file that an earlier run has written."
)


class Explanation(NamedTuple):
    """What the second runs have shown. With none of its first three fields, it is rounding."""

    #: A layer's output, a gradient or an update that differs in a step from the same weights.
    change: Record | None = None
    #: Something else that rounding does not explain.
    difference: Difference | None = None
    #: Why the second runs could not tell.
    obstacle: str | None = None
    evidence: str = ""
    doubts: Sequence[str] = ()

    @property
    def is_rounding(self) -> bool:
        """Whether nothing else was found."""
        return not (self.change or self.difference or self.obstacle)


class SecondRuns:
    """The reference is repeated at most once, and leaves its weights in ``folder``."""

    def __init__(self, folder: str, rtol: float) -> None:
        self._folder, self._rtol = folder, rtol
        self._leader: Run | None = None

    def explain(self, reference: Run, run: Run) -> Explanation:
        """Repeat the run, which has differed from the reference by more than the tolerance."""
        assert reference.record and run.record and run.again
        if reference.again is None:
            nudged = [run.again(nudge=size) for size in (NUDGE, -NUDGE)]
            obstacle = _failure(nudged[0], run) or _failure(nudged[1], run)
            records = [each.record or {} for each in nudged]
            return obstacle or against_nudges(reference.record, run.record, records, self._rtol)
        leader = self._leader = self._leader or reference.again(lead=self._folder)
        obstacle = _failure(leader, reference)
        if obstacle:
            return obstacle
        follower = run.again(follow=self._folder)
        return _failure(follower, run) or in_lockstep(
            leader.record or {}, follower.record or {}, self._rtol
        )


def may_be_rounding(difference: Difference, reference: Record) -> bool:
    """Whether rounding can have had a part in it. A later model may start from a trained one."""
    if difference.stage in (Stage.INITIAL_WEIGHTS, Stage.DATA):
        return any(each["steps"][0]["at"] < difference.at for each in reference["trainings"])
    return difference.stage not in (Stage.MODEL, Stage.SIGNATURE)


def _failure(second: Run, first: Run) -> Explanation | None:
    """Why a second run says nothing about the first, if so."""
    assert first.record
    problem = second.crash["error"] if second.crash else second.fault_in_numbers
    if problem or not second.record:
        return Explanation(obstacle=f"The second run on {first.label} failed: {problem}")
    starts_otherwise = any(
        each.stage <= Stage.INITIAL_WEIGHTS and each.size > 10 * NUDGE
        for each in differences.between(first.record, second.record)
        if not may_be_rounding(each, first.record)
    )
    if starts_otherwise or len(second.trainings) != len(first.trainings):
        return Explanation(obstacle=_NO_REPEAT.format(first.label))
    return None


def in_lockstep(leader: Record, follower: Record, rtol: float) -> Explanation:
    """Judge the records of two runs in lockstep."""
    found = follower["lockstep"]
    tolerance = max(rtol, JUMP * found["noise"])
    beyond = (each for each in differences.between(leader, follower) if each.size > tolerance)
    first, change = min(beyond, key=lambda each: each[:2], default=None), found["change"]
    if first and change and first.stage <= Stage.DATA and (first.step or 0) <= change["step"]:
        change = None  # It follows from that.
    if change or first:
        return Explanation(change, first)
    if found["steps"] and not found["held"]:
        return Explanation(obstacle="The second runs did not make their steps in the same order.")
    if not found["is_whole"] and _optimizers_differ(leader, follower):
        return Explanation(obstacle="Not all updates could be checked, and the optimizers differ.")
    evidence = (
        f"{found['held']} of {found['steps']} steps were repeated from the reference's weights, "
        "and gave its losses, gradients and updates."
    )
    if found["noise"]:
        evidence += f" No layer's output was off by more than {found['noise']:.0e}."
    doubt = (
        "Not every update could be repeated from the reference's weights, so the epochs' metrics "
        "and small changes in later updates were not told from rounding."
    )
    return Explanation(evidence=evidence, doubts=[doubt] * (not found["is_whole"]))


def _optimizers_differ(first: Record, other: Record) -> bool:
    return any(
        name.startswith("optimizer") and b["settings"].get(name, value) != value
        for a, b in zip(first["trainings"], other["trainings"])
        for name, value in a["settings"].items()
    )


def against_nudges(
    baseline: Record, run: Record, nudged: Sequence[Record], rtol: float
) -> Explanation:
    """Judge how a run differs from a baseline by how its nudged twins differ from it."""
    if not _nudges_cancel(run, nudged):
        return Explanation(obstacle=_NO_REPEAT.format("the same release"))
    moved: dict[tuple[int | None, Stage], list[Difference]] = {}
    for twin in nudged:
        for each in differences.between(run, twin, early=True):
            moved.setdefault((each.training, each.stage), []).append(each)
    for each in sorted(differences.between(baseline, run, early=True), key=lambda d: d[:2]):
        if each.size > rtol:
            if each.size > MARGIN * _noise_at(each, moved.get((each.training, each.stage), [])):
                return Explanation(difference=each)
    largest = max((d.size for ds in moved.values() for d in ds if math.isfinite(d.size)), default=0)
    evidence = (
        f"Moving the initial weights by {NUDGE:.0e} moves the results by up to {largest:.0e}, and "
        "at no point does the baseline differ by much more than such a run."
    )
    doubt = (
        "A baseline holds no weights to repeat the steps from, so a change that begins late and "
        "is no larger than rounding has grown by then would pass."
    )
    return Explanation(evidence=evidence, doubts=[doubt])


def _nudges_cancel(run: Record, nudged: Sequence[Record]) -> bool:
    """If they do not, something else has moved the runs, and would be taken for rounding."""
    firsts = [
        each["trainings"][0]["steps"][0]["values"] for each in (run, *nudged) if each["trainings"]
    ]
    for name, (own, _) in firsts[0].items() if firsts else ():
        mean = statistics.mean(each[name][0] for each in firsts[1:])
        if abs(mean - own) > SYMMETRY * max(abs(own), differences.SMALLEST_SCALE):
            return False
    return True


def _noise_at(difference: Difference, moved: Sequence[Difference]) -> float:
    """How far the nudge had moved such a value by then."""
    step = difference.step or 0
    if difference.stage == Stage.EARLY_WEIGHTS:
        then = [each for each in moved if each.step == step]
        own = [each.size for each in then if each.path == difference.path]
        return max([*own, statistics.median([each.size for each in then] or [0.0])])
    # One loss may agree by chance, so the next step counts too.
    return max((each.size for each in moved if (each.step or 0) <= step + (step > 1)), default=0.0)
