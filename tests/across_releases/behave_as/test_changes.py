"""Each change's program, on the real releases on both sides of it, and under ``behave_as``."""

import os

import pytest

from tests.support import old_programs
from tests.support.behaving import INSTALLED, behaving_as, printed_by
from tests.support.marks import newest_line, only_on, outside_ci
from tests.support.old_programs import SEEDED, SEEDED_LINES, is_same, recorded
from tfcompat._releases import KERAS2_LINES
from tfcompat._releases.changes import CHANGES

SOME_SEEDED = SEEDED if os.environ.get("TFCOMPAT_TEST_ALL") else SEEDED[:3]
#: Keras 3's changes are all undone by one means, so a few of them do for CI.
OF_KERAS3 = [name for name, change in CHANGES.items() if change.is_of_keras3]
LEFT_OUT = [] if os.environ.get("TFCOMPAT_TEST_ALL") else set(OF_KERAS3) - set(OF_KERAS3[::12])


def named_for(change):
    return change.last_without if change.last_without in KERAS2_LINES else KERAS2_LINES[-1]


def assert_same(found, expected):
    assert found
    assert {n: (found[n], expected[n]) for n in found if not is_same(expected[n], found[n])} == {}


def test_the_real_release_prints_what_is_on_record():
    line = os.environ.get("TFCOMPAT_RELEASE", INSTALLED)
    programs = [n for n in old_programs.names_of(line) if n in CHANGES or n in SOME_SEEDED]
    if not programs:
        pytest.skip("no change borders on this release")
    assert_same(printed_by(programs), recorded(line))


@newest_line
@pytest.mark.parametrize("line", dict.fromkeys(map(named_for, CHANGES.values())))
def test_the_changes_after_a_release_are_undone(line):
    changes = [each for each in CHANGES.values() if named_for(each) == line]
    changes = [each for each in changes if each.name not in LEFT_OUT]
    expected = {each.name: recorded(each.last_without)[each.name] for each in changes}
    assert_same(printed_by(expected, **behaving_as(line)), expected)


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=newest_line if name == "new-optimizers" else outside_ci)
        for name in CHANGES
        if name not in OF_KERAS3
    ],
)
def test_a_change_that_is_left_out_stays(name):
    change = CHANGES[name]
    if not change.is_in(INSTALLED) or (change.any_line and INSTALLED in KERAS2_LINES):
        pytest.skip("the running release does not have it")
    found = printed_by([name], **behaving_as(named_for(change), name))
    assert not is_same(recorded(change.last_without)[name], found[name])


@only_on("2.8", "2.15")
@pytest.mark.parametrize("line", SEEDED_LINES)
def test_seeded_models_train_as_they_did(line):
    assert_same(printed_by(SOME_SEEDED, **behaving_as(line)), recorded(line))
