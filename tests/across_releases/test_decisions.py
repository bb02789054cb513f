"""Each mechanism does about each change what the catalogue says."""

import os

import pytest

from tests.support import mechanisms
from tests.support.behaving import INSTALLED, answer, python
from tests.support.marks import main_lines, newest_line, outside_ci
from tfcompat._platform.versions import major_minor
from tfcompat._releases.changes import CHANGES
from tfcompat._releases.changes.decisions import DECISIONS, RESTORED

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


#: The changes that a mechanism restores on all later lines, with the first that runs the program.
ON_EACH_LINE = {
    "load_model": {
        **dict.fromkeys(["softmax-masks", "relu-masks"], (2, 5)),
        **dict.fromkeys(["metric-ranks", "added-loss-sums", "moving-variance"], (2, 8)),
        **dict.fromkeys(["first-average", "focal-logits", "names-in-logs"], (2, 13)),
        **dict.fromkeys(["causal-separable", "lookup-mask-token"], (2, 8)),
    },
    "enable_keras2_behavior": dict.fromkeys(
        ["first-average", "focal-logits", "names-in-logs", "causal-separable"], (2, 16)
    ),
    "portable": {
        **dict.fromkeys(["upsampling-centres", "accuracy-by-shape"], (1, 13)),
        **dict.fromkeys(["relu-masks", "softmax-masks", "cosine-sign"], (1, 14)),
        **dict.fromkeys(["metric-ranks", "added-loss-sums", "bare-variables"], (2, 8)),
        **dict.fromkeys(["trainable-at-compile", "lion-rate", "focal-logits"], (2, 13)),
        "default-penalties": (2, 0),
    },
}


@main_lines
@pytest.mark.parametrize("mechanism", ON_EACH_LINE)
def test_a_restored_meaning_holds_on_other_lines_too(mechanism):
    names = [name for name, first in ON_EACH_LINE[mechanism].items() if major_minor(LINE) >= first]
    if not names:
        pytest.skip("it needs a later release")
    found = answer(python("-m", "tests.support.mechanisms", "--here", mechanism, *names))
    assert found == dict.fromkeys(names, RESTORED)
