"""What ``compare`` makes of predictions, signatures and crashes, and what it advises."""

import copy
from pathlib import Path

import numpy as np
import pytest

from tests.support.isolation import ROOT
from tfcompat._errors import InputError
from tfcompat._releases.changes import CHANGES
from tfcompat._tools.compare import baseline, conclusion, suspects, verdicts
from tfcompat._tools.compare.recorder import digests
from tfcompat._tools.compare.runs import Run
from tfcompat._tools.compare.upgrade import Upgrade

FIXTURES = ROOT / "tests" / "fixtures"
STORED, _ = baseline.load(FIXTURES / "baseline_v1.json", portable=True)


def run(*predictions, output="head", tensorflow="2.8.4", **fields):
    served = [
        {"kind": "predict", "name": "net", "number": number, "at": number, "results": [digest]}
        for number, digest in enumerate(map(digests.of_weight, predictions), 1)
    ]
    signatures = {"serve": {"inputs": {"x": "float32 [None]"}, "outputs": {output: "float32 []"}}}
    record = {
        **copy.deepcopy(STORED.record),
        "versions": {"tensorflow": tensorflow, "keras": ""},
        "warnings": [],
        "trainings": [],
        "served": served,
        "calls": {"predict": len(served)},
        "exported": [{"name": "served", "at": 9, "signatures": signatures}],
        **fields,
    }
    return Run(tensorflow, record)


@pytest.mark.parametrize(
    "other, where",
    [
        (run([1.0, 2.0]), None),
        (run([1.0, 2.1]), "the result of predict number 1 (net)"),
        (run([[1.0, 2.0]]), "the result of predict number 1 (net) has the shape [1, 2], not [2]"),
        (run([1.0, 2.0], [3.0]), "it calls predict 2 time(s), not 1"),
        (run([1.0, np.nan]), "a result of predict number 1 is NaN or infinite"),
        (
            run([1.0, 2.0], output="output_0"),
            "the SavedModel served: the outputs of serve are output_0 (float32 []), not head "
            "(float32 [])",
        ),
    ],
)
def test_a_script_that_only_serves_is_compared(other, where):
    verdict = verdicts.judge([run([1.0, 2.0]), other], 1e-4)[1]
    assert (verdict.ok, verdict.where) == (where is None, where)


def test_where_nothing_was_recorded_the_runs_are_not_said_to_disagree():
    judged = verdicts.judge([run(exported=[]), run(exported=[])], 1e-4)
    assert conclusion.draw(judged).sentence == "Nothing was recorded, so nothing was compared."


def test_a_baseline_of_version_1_is_compared_on_what_it_holds():
    loop = {**STORED.trainings[0], "through": "loop"}
    verdict = verdicts.judge([STORED, run([1.0], trainings=[loop, *STORED.trainings])], 1e-4)[1]
    assert verdict.word == "identical" and "version 1" in verdict.doubts[0]


def test_a_stored_baseline_of_version_2_opens_whole():
    stored, _ = baseline.load(FIXTURES / "baseline_v2.json", portable=False)
    assert [each["through"] for each in stored.trainings] == ["model.fit", "loop"]
    assert stored.served[0]["results"][0]["shape"] == [2, 1]
    assert list(stored.record["exported"][0]["signatures"]) == ["serving_default"]


def crashed(error, versions):
    crash = {"error": error, "file": None, "line": None, "code": None}
    return Run("new", None, crash, versions={"versions": {"tensorflow": "2.22.0"}, **versions})


def test_a_crash_names_only_the_changes_that_lie_between_the_releases():
    error = "AttributeError: 'Sequential' object has no attribute 'predict_classes'"

    def named(old, **versions):
        verdict = verdicts.judge([run([1.0], tensorflow=old), crashed(error, versions)], 1e-4)[1]
        return [each.name for each in verdict.suspects], (verdict.way_out or "")[:12]

    assert named("2.4.4") == (["predict-classes"], "Try --as 2.4")
    assert named("2.8.4") == ([], "Try --as 2.8")
    assert named("2.4.4", behaves_as="2.4") == ([], "")


def test_each_sign_is_that_of_a_change():
    assert set(suspects.SIGNS) <= set(CHANGES)


@pytest.mark.parametrize(
    "predictions, advice",
    [
        ([1, 1, 1], "as the script stands."),
        ([1, 2, 1], "tfcompat run 'my train.py' --as 2.8 -- --fast"),
        ([1, 2, 2], "tfcompat run 'my train.py' --tf 2.8 -- --fast"),
        ([np.nan, 1, 1], "it gave nothing to compare with."),
    ],
)
def test_the_advice_is_the_cheapest_way_that_agrees(tmp_path, predictions, advice):
    (tmp_path / "requirements.txt").write_text("tensorflow==2.8.0\n")
    upgrade = Upgrade(tmp_path / "my train.py", None)
    judged = verdicts.judge([run([float(each)]) for each in predictions], 1e-4)
    assert upgrade.advice(judged, ["my train.py", "--fast"]).endswith(advice)


def test_the_newest_release_has_no_upgrade(tmp_path):
    (tmp_path / "requirements.txt").write_text("tensorflow==2.22.0\n")
    with pytest.raises(InputError, match="no upgrade to try"):
        Upgrade(Path(tmp_path, "train.py"), None)
