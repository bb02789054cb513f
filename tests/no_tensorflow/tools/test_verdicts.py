"""``doctor --verify``: its figures, and what it makes of the child's reports."""

import json
import re

import numpy as np
import pytest

from tests.support.portable import in_numpy
from tfcompat._tools import children, cli
from tfcompat._tools.doctor import figures, verification

FACTS = {**dict.fromkeys(verification.FACTS, "some"), "left_out": ["a TPU"]}


def test_the_figures_are_numpys(monkeypatch):
    monkeypatch.setattr(in_numpy, "ROWS", 160)
    losses, *weights = in_numpy.train("mlp", "sgd")
    stated = np.concatenate([figures.LOSSES, *figures.WEIGHTS])
    np.testing.assert_allclose(stated, np.concatenate([losses, *figures.summary(weights)]), 1e-7)


@pytest.fixture
def command(monkeypatch, capsys):
    def run(facts, *options, failure=None):
        outcome = children.Outcome(json.dumps(facts), failure, 1)
        monkeypatch.setattr(children, "run", lambda *_, **__: outcome)
        monkeypatch.setattr(cli.signal, "signal", lambda *_: None)
        return (cli.main(["doctor", *options]), *capsys.readouterr())

    return run


def reports(*statuses):
    facts = dict(FACTS)
    for name, status in zip(verification.CHECKS, statuses):
        facts.update({f"check:{name}": None, f"verdict:{name}": [status, "as measured", "2 GPUs"]})
    return facts


@pytest.mark.parametrize(("last", "expected"), [("ok", 0), ("skipped", 0), ("failed", 1)])
def test_the_table_and_the_exit_status(command, last, expected):
    status, table, _ = command(reports(*["ok"] * 6, last), "--verify")
    assert status == expected and re.search("Not tried +a TPU", table)
    assert re.search(
        rf"^{last} +no slower than model.fit +2 GPUs +as measured$", table, re.I | re.M
    )


def test_a_crash_fails_its_check_and_leaves_the_others_unproven(command):
    facts = {**reports("ok", "ok"), "checking": "coupled_loss"}
    status, text, _ = command(facts, "--verify", "--json", failure=children.Failure("killed", []))
    checks = json.loads(text)["checks"]
    assert [each["status"] for each in checks.values()] == ["ok", "ok", "failed", *["not run"] * 4]
    assert (status, checks["coupled_loss"]["detail"]) == (1, "killed")


def test_what_cannot_start_is_no_finding(command):
    status, table, said = command({"check:start": ["Asked for 2 GPU(s)", ""]}, "--verify")
    assert (status, table) == (2, "") and "Asked for 2 GPU(s)" in said
    assert command({}, "--cluster")[0] == 2
