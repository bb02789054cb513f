"""Second runs that do not repeat the first ones excuse nothing."""

import copy

import pytest

from tests.support.isolation import ROOT
from tfcompat._tools.compare import baseline, verdicts
from tfcompat._tools.compare.rounding import SecondRuns
from tfcompat._tools.compare.runs import Run

STORED, _ = baseline.load(ROOT / "tests" / "fixtures" / "baseline_v1.json", portable=True)
LOCKSTEP = {"steps": 24, "held": 24, "is_whole": True, "noise": 1e-7, "change": None}


def record(step=None, factor=1.0):
    changed = copy.deepcopy({**STORED.record, "lockstep": LOCKSTEP})
    if step:
        changed["trainings"][0]["steps"][step - 1]["values"]["loss"][0] *= factor
    return changed


def resumed():
    changed = record()
    (training,) = changed["trainings"]
    training["initial"] = training["final"]
    return changed


def judged(reference, *records, again):
    run = Run("new", *records, again=again)
    return verdicts.judge([reference, run], 1e-4, SecondRuns("", 1e-4).explain)[1]


@pytest.mark.parametrize(
    "second, word",
    [
        (record(), "the same up to rounding"),
        (resumed(), "differs"),
        ({**record(), "trainings": []}, "differs"),
    ],
    ids=["repeats", "resumes", "skips its training"],
)
def test_in_lockstep(second, word):
    def again(**_):
        return Run("again", second)

    verdict = judged(Run("old", record(), again=again), record(20, 1.1), again=again)
    assert verdict.word == word and ("did not repeat" in verdict.evidence) == (word == "differs")


def test_a_script_that_draws_without_a_seed_is_not_the_same_as_its_baseline():
    draws = iter([1.2, 0.95])
    verdict = judged(STORED, record(1, 1.1), again=lambda **_: Run("again", record(1, next(draws))))
    assert verdict.word == "differs" and "did not repeat" in verdict.evidence
