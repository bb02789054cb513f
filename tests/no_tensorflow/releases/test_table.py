"""The release table, and what derives from it."""

from tfcompat._releases import RELEASES
from tools import generate, outcomes


def test_the_table_has_every_line():
    lines = ["1.13", "1.14", "1.15", *(f"2.{minor}" for minor in range(23))]
    assert [release.name for release in RELEASES][:27] == [*lines, "2.22-tf_keras"]


def test_each_pin_file_is_exact_and_holds_its_release():
    for release in RELEASES:
        header, *pins = release.pins.read_text().splitlines()
        assert f"Python {release.python}," in header and release.date in header
        assert all("==" in pin for pin in pins) and release.requirements[0] in pins


def test_derived_files_are_up_to_date():
    stale = [path.name for path, text in generate.generated().items() if path.read_text() != text]
    assert stale == [], "Run make generate."


def test_outcomes_are_read_from_pytests_report(tmp_path):
    endings = ["", "", "", "<failure/>", "<error/>", '<skipped message="1.x lacks it"/>']
    endings += ['<skipped message="without TFCOMPAT_TEST_ALL=1 it runs on 2.22"/>'] * 2
    cases = "".join(f"<testcase>{ending}</testcase>" for ending in endings)
    (tmp_path / "report.xml").write_text(f"<testsuites><testsuite>{cases}</testsuite></testsuites>")
    counts = outcomes.counts(tmp_path / "report.xml")
    assert [counts[key] for key in ("passed", "failed", "skipped", "left_out")] == [3, 2, 1, 2]
