"""Each mechanism does about each change what the catalogue says."""

import os

import pytest

from tests.support import mechanisms
from tests.support.behaving import INSTALLED, answer, python
from tests.support.marks import newest_line, outside_ci
from tfcompat._releases.changes import CHANGES
from tfcompat._releases.changes.decisions import DECISIONS

LINE = os.environ.get("TFCOMPAT_RELEASE", INSTALLED)
FEW = ["merged-masks", "hard-sigmoid-slope", "time-major"]


@pytest.mark.parametrize(
    "names",
    [pytest.param(FEW, marks=newest_line), pytest.param(list(CHANGES), marks=outside_ci)],
    ids=["a few", "all"],
)
def test_the_decisions_are_true(names):
    if not any(mechanisms.judged(CHANGES[name], LINE) for name in names):
        pytest.skip("no change is judged on this release")
    found = answer(python("-m", "tests.support.mechanisms", *names, TFCOMPAT_RELEASE=LINE))
    assert found == [[name, by, getattr(DECISIONS[name], by)] for name, by, _ in found] != []
