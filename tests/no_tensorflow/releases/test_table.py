"""The release table, and what derives from it."""

import subprocess
import sys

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
    (tmp_path / "test_it.py").write_text(
        "import pytest\n"
        "@pytest.mark.parametrize('n', range(8))\n"
        "def test_it(n):\n"
        "    reason = 'without TFCOMPAT_TEST_ALL=1' * (n > 5)\n"
        "    assert n < 3 or (n > 4 and pytest.skip(reason))\n"
    )
    command = [sys.executable, "-m", "pytest", "--junitxml=report.xml"]
    subprocess.run(command, cwd=tmp_path, capture_output=True)
    counts = outcomes.counts(tmp_path / "report.xml")
    assert [counts[key] for key in ("passed", "failed", "skipped", "left_out")] == [3, 2, 1, 2]
