"""Judge each run against the first that is sound."""

from __future__ import annotations

import math
from typing import Any, NamedTuple, Sequence

from tfcompat._tools.compare import causes, differences
from tfcompat._tools.compare.assumptions import ASSUMPTIONS
from tfcompat._tools.compare.differences import Difference, Stage
from tfcompat._tools.compare.runs import Run

REFERENCE, IDENTICAL, CLOSE = "reference", "identical", "within tolerance"
DIFFERS, CRASHED, NOT_FINITE, EMPTY = "differs", "crashed", "not finite", "nothing recorded"
PARTIAL = "partly recorded"
_UNSEEN = (
    "compare does not see train_on_batch, a loop of your own, or run_replica inside a tf.function. "
    "Train with fit_dataset, or call run_replica from Python."
)


class Verdict(NamedTuple):
    """One row of the report."""

    run: Run
    word: str
    #: Where the difference starts, or what went wrong.
    where: str | None = None
    cause: str | None = None
    #: The largest relative difference in losses, weights and metrics.
    largest: float | None = None
    #: The reference's time in training calls over this run's.
    speed: float | None = None
    first: Difference | None = None
    #: Why agreement may say less than it seems to.
    doubts: Sequence[str] = ()

    @property
    def ok(self) -> bool:
        """Whether nothing speaks against this release."""
        return self.word in (REFERENCE, IDENTICAL, CLOSE)

    def as_json(self) -> dict[str, Any]:
        """The row for ``--json``."""
        record = self.run.record or {}
        return {
            "label": self.run.label,
            "versions": record.get("versions"),
            "verdict": self.word,
            "stage": self.first.stage.name.lower() if self.first else None,
            "step": self.first.step if self.first else None,
            "where": self.where,
            "cause": self.cause,
            "largest_difference": self.largest,
            "steps": sum(training["count"] for training in self.run.trainings),
            "seconds": self.run.seconds,
            "speed": self.speed,
            "crash": self.run.crash,
            "notes": [*(ASSUMPTIONS[key].made for key in self.run.assumed), *_notes(self.run)],
            "assumed": self.run.assumed,
            "history": [training["history"] for training in self.run.trainings],
        }


def fault(run: Run) -> Verdict | None:
    """Why a run cannot be the same as any other, if so."""
    if run.crash:
        place = "{file}:{line}: {code}".format(**run.crash) if run.crash["file"] else None
        return Verdict(run, CRASHED, place, run.crash["error"])
    for training in run.trainings:
        if training["not_finite"]:
            return Verdict(run, NOT_FINITE, f"{training['not_finite']} is NaN or infinite")
    if not any(each["final"] or each["steps"][0]["values"] for each in run.trainings):
        cause = "No step ran in fit_dataset, tf.keras's fit, or run_replica outside a tf.function."
        return Verdict(run, EMPTY, None, cause)
    return None


def judge(runs: Sequence[Run], rtol: float) -> list[Verdict]:
    """A verdict for each run, in order."""
    reference = next((run for run in runs if not fault(run)), runs[0])
    return [fault(run) or _qualified(_against(reference, run, rtol), reference) for run in runs]


def _qualified(verdict: Verdict, reference: Run) -> Verdict:
    """With what was not seen of the run, or could not be compared."""
    run, doubts = verdict.run, _notes(verdict.run)
    for first, other in zip(reference.trainings, run.trainings):
        unpaired = ", ".join(sorted(set(first["history"]) ^ set(other["history"])))
        if unpaired:
            doubts.append(f"Not compared, since only this run or the reference has it: {unpaired}.")
    unseen = ", ".join(run.record.get("unseen", ())) if run.record else ""
    if unseen and verdict.ok:
        where = f"An optimizer ({unseen}) also trained outside the calls that are recorded."
        verdict = verdict._replace(word=PARTIAL, where=where, cause=_UNSEEN)
    return verdict._replace(doubts=doubts)


def _against(reference: Run, run: Run, rtol: float) -> Verdict:
    speed = None if reference.saved or not run.seconds else reference.seconds / run.seconds
    if run is reference:
        return Verdict(run, REFERENCE, speed=speed)
    assert reference.record and run.record
    pairs = list(zip(reference.trainings, run.trainings))
    found = [(each, pair) for pair in pairs for each in differences.between(*pair)]
    largest = max((each.size for each, _ in found if math.isfinite(each.size)), default=0.0)
    beyond = [item for item in found if item[0].size > rtol]
    if beyond:
        first, pair = min(beyond, key=lambda item: item[0][:2])
        where = f"{pair[0]['name']}: {first.text}" if reference.trainings[1:] else first.text
        cause = causes.likely(first, pair, (reference.record, run.record))
        return Verdict(run, DIFFERS, where, cause, largest, speed, first)
    if len(run.trainings) != len(reference.trainings):
        where = (
            f"it trains {len(run.trainings)} model(s) or step(s), not {len(reference.trainings)}"
        )
        first = Difference(0, Stage.LENGTH, math.inf, where)
        return Verdict(run, DIFFERS, where, None, largest, speed, first)
    return Verdict(run, CLOSE if found else IDENTICAL, None, None, largest, speed)


def _notes(run: Run) -> list[str]:
    """The run's warnings, and what could not be seen of it."""
    changes = [assumption.made for assumption in ASSUMPTIONS.values()]
    said = [each for each in run.record["warnings"] if each not in changes] if run.record else []
    for training in run.trainings:
        unseen = ["initial weights"] * (not training["initial"])
        unseen += ["final weights"] * (not training["final"])
        unseen += ["data"] * (training["steps"][0]["data"] is None)
        if unseen:
            said.append(f"Not recorded for {training['name']}: {', '.join(unseen)}.")
    return said
