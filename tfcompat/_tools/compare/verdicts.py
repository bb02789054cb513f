"""Judge each run against the first that is sound."""

from __future__ import annotations

import math
from typing import Any, Callable, NamedTuple, Optional, Sequence

from tfcompat._releases.changes import Change
from tfcompat._tools.compare import causes, differences, suspects
from tfcompat._tools.compare.assumptions import ASSUMPTIONS
from tfcompat._tools.compare.differences import DIRECT, LOOP, Difference, Record
from tfcompat._tools.compare.rounding import Explanation, may_be_rounding
from tfcompat._tools.compare.runs import Run

REFERENCE, IDENTICAL, CLOSE = "reference", "identical", "within tolerance"
ROUNDING, DIFFERS = "the same up to rounding", "differs"
CRASHED, NOT_FINITE, EMPTY = "crashed", "not finite", "nothing recorded"
PARTIAL, FIXED_REPLICAS = "partly recorded", "chooses its own replicas"
_NOTHING = (
    "No step ran, no model gave a result, and no SavedModel was written. compare does not see "
    "what other processes do."
)
_CHOOSING = (
    "The script does not let compare choose. Build and compile the model inside "
    "`with tfcompat.strategy_scope():`, and give that no number of replicas."
)

#: Repeats the reference and a run that differs from it.
Explain = Optional[Callable[[Run, Run], Explanation]]


class Verdict(NamedTuple):
    """One row of the report."""

    run: Run
    word: str
    #: Where the difference starts, or what went wrong.
    where: str | None = None
    cause: str | None = None
    #: The largest relative difference in losses, weights, metrics and served results.
    largest: float | None = None
    #: The reference's time in training calls over this run's.
    speed: float | None = None
    first: Difference | None = None
    #: Why agreement may say less than it seems to.
    doubts: Sequence[str] = ()
    #: The first output, gradient or update that differs although the weights are the same.
    change: Record | None = None
    #: What else the second runs have shown.
    evidence: str | None = None
    #: The entries of the catalogue that fit, and how to undo them.
    suspects: Sequence[Change] = ()
    way_out: str | None = None

    @property
    def ok(self) -> bool:
        """Whether nothing speaks against this release."""
        return self.word in (REFERENCE, IDENTICAL, CLOSE, ROUNDING)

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
            "first_change": self.change,
            "evidence": self.evidence,
            "known_changes": [each.name for each in self.suspects],
            "way_out": self.way_out,
            "largest_difference": self.largest,
            "steps": sum(training["count"] for training in self.run.trainings),
            "served": record.get("calls"),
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
    if run.fault_in_numbers:
        return Verdict(run, NOT_FINITE, run.fault_in_numbers)
    has_trained = any(each["final"] or each["steps"][0]["values"] for each in run.trainings)
    if not (has_trained or run.served or (run.record and run.record["exported"])):
        return Verdict(run, EMPTY, None, _NOTHING)
    if run.asked_replicas and run.replicas != {run.asked_replicas}:
        had = " and ".join(map(str, sorted(run.replicas)))
        where = f"It ran on {had} replica(s), not on {run.asked_replicas}."
        return Verdict(run, FIXED_REPLICAS, where, _CHOOSING)
    return None


def judge(
    runs: Sequence[Run], rtol: float, explain: Explain = None, strict: bool = False
) -> list[Verdict]:
    """A verdict for each run, in order. If ``strict``, rounding may not exceed ``rtol`` either."""
    reference = next((run for run in runs if not fault(run)), runs[0])
    verdicts = []
    for run in runs:
        verdict = fault(run)
        if verdict is None:
            verdict = _qualified(_against(reference, run, rtol, explain, strict), reference)
        elif run.crash:
            symptom = "crash {error} {code}".format(**run.crash)
            verdict = _with_suspects(verdict, reference, symptom)
        verdicts.append(verdict)
    return verdicts


def _against(reference: Run, run: Run, rtol: float, explain: Explain, strict: bool) -> Verdict:
    speed = None if reference.saved or not run.seconds else reference.seconds / run.seconds
    if run is reference:
        return Verdict(run, REFERENCE, speed=speed)
    assert reference.record and run.record
    found = list(differences.between(reference.record, run.record))
    largest = max((each.size for each in found if math.isfinite(each.size)), default=0.0)
    verdict = Verdict(run, CLOSE if found else IDENTICAL, largest=largest, speed=speed)
    first = min((d for d in found if d.size > rtol), key=lambda each: each[:2], default=None)
    if first is None:
        return verdict
    if (
        explain is None
        or (strict and reference.saved)
        or not may_be_rounding(first, reference.record)
    ):
        return _differing(verdict, reference, first, None)
    shown = explain(reference, run)
    if shown.is_rounding and not strict:
        return verdict._replace(word=ROUNDING, evidence=shown.evidence, doubts=shown.doubts)
    if shown.is_rounding:
        cause = "Rounding alone explains it, but it is more than --rtol allows."
        return verdict._replace(word=DIFFERS, where=first.text, first=first, cause=cause)
    verdict = verdict._replace(evidence=shown.obstacle)
    change = shown.change or (shown.difference and shown.difference.layer)
    # What differed before the change did so by rounding, and what did long after says little.
    if shown.change and first.step not in (shown.change["step"], shown.change["step"] + 1):
        prefix = f"{shown.change['training']}: " * bool(reference.trainings[1:])
        step = shown.change["step"]
        first = first._replace(text=f"{prefix}step {step}", step=step)
    elif shown.difference and not shown.change:
        first = shown.difference
    return _differing(verdict, reference, first, change or None)


def _differing(
    verdict: Verdict, reference: Run, first: Difference, change: Record | None
) -> Verdict:
    run, cause, training = verdict.run, None, None
    assert reference.record and run.record
    if first.training is not None:
        training = reference.trainings[first.training]
        pair = training, differences.comparable(reference.record, run.record)[first.training]
        cause = causes.likely(first, change, pair, (reference.record, run.record))
    verdict = verdict._replace(word=DIFFERS, where=first.text, cause=cause, first=first)
    symptom = causes.symptom(first, change, training, run.record)
    return _with_suspects(verdict._replace(change=change), reference, symptom)


def _with_suspects(verdict: Verdict, reference: Run, symptom: str) -> Verdict:
    versions = reference.behaviour, verdict.run.behaviour
    if not all(versions):
        return verdict
    found = suspects.fitting(symptom, versions)
    way_out = suspects.way_out(versions, found)
    return verdict._replace(suspects=found, way_out=way_out)


def _qualified(verdict: Verdict, reference: Run) -> Verdict:
    """With what was not seen of the run, or could not be compared."""
    run, doubts = verdict.run, [*verdict.doubts, *_notes(verdict.run)]
    assert reference.record and run.record
    trainings = differences.comparable(reference.record, run.record)
    for first, other in zip(reference.trainings, trainings):
        unpaired = ", ".join(sorted(set(first["history"]) ^ set(other["history"])))
        if unpaired:
            doubts.append(f"Not compared, since only this run or the reference has it: {unpaired}.")
    if reference.record["served"] is None:
        if run.served or run.record["exported"] or trainings != run.trainings:
            doubts.append(
                "The baseline is of version 1, which holds no predictions, signatures or loops of "
                "the script's own, so those were not compared. Save it again."
            )
    elif reference.record["calls"].get(DIRECT) != run.record["calls"].get(DIRECT):
        doubts.append("Direct calls of models were not compared, since their numbers differ.")
    unseen = ", ".join(run.record.get("unseen", ()))  # Only a baseline of version 1 has any.
    if unseen and verdict.ok:
        where = f"An optimizer ({unseen}) also trained in a way that this baseline does not hold."
        verdict = verdict._replace(word=PARTIAL, where=where, cause="Save the baseline again.")
    return verdict._replace(doubts=doubts)


def _notes(run: Run) -> list[str]:
    """The run's warnings, and what could not be seen of it."""
    changes = [assumption.made for assumption in ASSUMPTIONS.values()]
    said = [each for each in run.record["warnings"] if each not in changes] if run.record else []
    for training in run.trainings:
        unseen = ["initial weights"] * (not training["initial"])
        unseen += ["final weights"] * (not training["final"])
        unseen += ["data"] * (training["steps"][0]["data"] is None and training["through"] != LOOP)
        if unseen:
            said.append(f"Not recorded for {training['name']}: {', '.join(unseen)}.")
    return said
