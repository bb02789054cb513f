"""The names of releases, and the requirements that fit them."""

from tfcompat._releases import RELEASES, names
from tfcompat._tools.environments import requirements


def test_ranges():
    legacy = [release.name for release in RELEASES if release.legacy_keras][-1]
    found = names.several(["2.8..2.12", "2.1,2.9", "latest-tf_keras"])
    assert [r.name for r in found] == ["2.8", "2.9", "2.10", "2.11", "2.12", "2.1", legacy]


def test_markers_are_those_of_the_releases_python():
    line = 'numpy>=2; python_version >= "3.10"'
    assert [requirements.clashes(line, names.one(n)) for n in ("2.8", "2.11")] == [False, True]
