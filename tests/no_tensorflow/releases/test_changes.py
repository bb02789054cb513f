"""The catalogue of changes, and the plans that are made from it."""

import pytest

from tests.support.old_programs import first_with, is_same, recorded
from tfcompat import InputError, UnsupportedError
from tfcompat._behave_as import plan
from tfcompat._releases import companions, names
from tfcompat._releases.changes import CHANGES
from tfcompat._releases.changes.decisions import DECISIONS, RESTORED, WORDS
from tools import patch_table

#: These are undone by the names and the mode that are served, and not by a patch.
WITHOUT_A_PATCH = {
    *("graph-mode", "tensorflow-1-names", "contrib", "dropout-ops", "estimators"),
    *("experimental-mixed-precision", "scikit-learn-wrappers", "python-modules", "numpy-printing"),
}


def undone(named, installed, *without):
    return plan.make(names.earlier(named), installed, plan.known_changes(without)).undone


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_the_real_releases_on_both_sides_printed_otherwise(change):
    before = recorded(change.last_without)[change.name]
    assert "an error" not in before
    assert not is_same(before, recorded(first_with(change))[change.name])
    assert not change.until or is_same(before, recorded(change.until)[change.name])


def test_every_mechanism_has_decided_about_every_change():
    assert list(DECISIONS) == list(CHANGES)
    for decisions in DECISIONS.values():
        assert len(decisions) == 5 and set(decisions) <= set(WORDS)
        assert decisions.behave_as == RESTORED  # Its tests run each change's program.


def test_patches_and_changes_name_each_other():
    patched = {each.patch.undoes for each in patch_table.declared()} - {""}
    by_keras2 = {name for name, change in CHANGES.items() if change.is_of_keras3}
    assert patched == set(CHANGES) - WITHOUT_A_PATCH - by_keras2


def test_only_what_lies_between_the_two_releases_is_undone():
    assert {"new-optimizers", "estimators", "numpy-aliases"} <= undone("2.8", "2.22.0")
    assert not {"predict-classes", "graph-mode"} & undone("2.8", "2.22.0")
    assert "activity-sums" in undone("2.15", "2.20.0") - undone("2.15", "2.21.0")
    assert "estimators" not in undone("2.8", "2.15.1")
    assert "zero-patience" in undone("2.7", "2.22.0") - undone("2.6", "2.22.0")
    assert undone("2.8", "2.22.0") - undone("2.8", "2.22.0", "moments") == {"moments"}
    assert undone("2.8.0", "2.8.4") == undone("2.23", "2.23.0.dev20270101") == set()


@pytest.mark.parametrize(
    "text, version", [("1.4", "1.13.2"), ("v2.10", "2.10.1"), (" 2.8.0\n", "2.8.0")]
)
def test_a_release_is_named_as_people_write_it(text, version):
    assert names.earlier(text).version == version


@pytest.mark.parametrize(
    "arguments, error, message",
    [
        ((2.1, "2.22.0"), InputError, "as text"),
        (("latest", "2.22.0"), InputError, "names no TensorFlow release"),
        (("1.16", "2.22.0"), InputError, "no TensorFlow release"),
        (("2.8", "2.22.0", "new-optimizer"), InputError, "Did you mean 'new-optimizers'"),
        (("2.8", "2.22.0", "merged-masks"), InputError, "cannot be left out alone"),
        (("2.15", "2.8.4"), UnsupportedError, "later 2.15"),
        (("2.17", "2.22.0"), UnsupportedError, "pip install keras==3.6.0"),
    ],
)
def test_what_cannot_be_is_refused(arguments, error, message):
    with pytest.raises(error, match=message):
        undone(*arguments)


def test_every_companion_has_a_hash():
    assert {len(each.sha256) for each in companions.every()} == {64}
