"""``compare`` says that all runs agree only where nothing qualifies that."""

import copy
import html

import pytest

from tests.support.isolation import ROOT
from tfcompat._tools.compare import baseline, conclusion, page, table, verdicts
from tfcompat._tools.compare.assumptions import ASSUMPTIONS
from tfcompat._tools.compare.runs import Run

STORED, _ = baseline.load(ROOT / "tests" / "fixtures" / "baseline_v1.json", portable=True)
AGREE = "All runs agree."


def run(label="new", training=(), **fields):
    record = {**copy.deepcopy(STORED.record), "warnings": [], **fields}
    record["trainings"][0].update(training)
    return Run(label, record)


def judge(*runs):
    judged = verdicts.judge(runs, 1e-4)
    return judged, conclusion.draw(judged)


def test_a_script_that_needed_nothing_is_told_of_nothing():
    judged, drawn = judge(run("old"), run())
    assert table.findings(judged) == [("Conclusion", [AGREE])]
    assert drawn.as_json() == {"conclusion": AGREE, "assumed": [], "doubts": []}


@pytest.mark.parametrize("key", ASSUMPTIONS)
@pytest.mark.parametrize("reference", [STORED, run("old")], ids=["baseline", "run"])
def test_each_form_of_the_report_names_a_change(key, reference):
    judged, drawn = judge(reference, run(assumed=[key]))
    made, remedy = ASSUMPTIONS[key]
    assert all(verdict.ok for verdict in judged) and "only with changes" in drawn.sentence
    assert table.findings(judged)[-1][1][1:] == [f"Assumed: {made} {remedy}"]
    assert f"{made} {remedy}" in html.unescape(page.render("", 1e-4, judged))
    assert drawn.as_json()["assumed"] == [
        {"change": key, "made": made, "remedy": remedy, "runs": ["new"]}
    ]


def test_what_only_the_baseline_needed_is_shown_but_not_asked_for():
    judged, drawn = judge(STORED, run())
    assert drawn.sentence == AGREE and judged[0].as_json()["assumed"] == ["fit"]
    assert table.findings(judged)[0][1] == judged[0].as_json()["notes"] == STORED.record["warnings"]


@pytest.mark.parametrize(
    "doubtful, words",
    [
        (run(warnings=["Not portable: a random op."]), "Not portable"),
        (run(training={"final": None}), "Not recorded for sequential: final weights"),
        (run(training={"history": {}}), "has it: loss, mae"),
    ],
)
def test_a_doubt_qualifies_the_agreement(doubtful, words):
    judged, drawn = judge(run("old"), doubtful)
    assert judged[1].ok and "doubts" in drawn.sentence and words in drawn.lines()[1]


def test_unseen_training_is_a_finding_also_in_a_baseline(tmp_path):
    baseline.save(tmp_path / "base.json", run(unseen=["Adam"]), [], True)
    judged, drawn = judge(baseline.load(tmp_path / "base.json", True)[0], run())
    assert [verdict.word for verdict in judged] == ["partly recorded", "identical"]
    assert not judged[0].ok and "Adam" in judged[0].where and "not known" in drawn.sentence


def test_a_metric_that_misses_epochs_differs():
    history = {name: values[:1] for name, values in STORED.trainings[0]["history"].items()}
    judged, _ = judge(run("old"), run(training={"history": history}))
    assert judged[1].where == "the number of epochs with loss: 1, not 2"


def test_one_run_agrees_with_nothing():
    assert "nothing was compared" in judge(run())[1].sentence
