"""The release table, and what derives from it."""

from tfcompat._releases import RELEASES
from tools import generate


def test_the_table_has_every_line():
    lines = ["1.13", "1.14", "1.15", *(f"2.{minor}" for minor in range(23))]
    assert [release.name for release in RELEASES] == [*lines, "2.22-tf_keras"]


def test_each_pin_file_is_exact_and_holds_its_release():
    for release in RELEASES:
        header, *pins = release.pins.read_text().splitlines()
        assert f"Python {release.python}," in header and release.date in header
        assert all("==" in pin for pin in pins) and release.requirements[0] in pins


def test_derived_files_are_up_to_date():
    stale = [path.name for path, text in generate.generated().items() if path.read_text() != text]
    assert stale == [], "Run make generate."
