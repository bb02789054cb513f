"""``doctor`` finds nothing wrong with any release's pins."""

import sys

from tests.support.marks import main_lines
from tfcompat._platform.tf import has
from tfcompat._tools.doctor.diagnosis import CHECKS, examine


@main_lines
def test_no_false_alarm():
    found = examine(sys.executable, 600)
    passed = {name: None for name in CHECKS if name != "exit"}  # It is listed only if it fails.
    assert (found.checks, found.causes, found.remedy) == (passed, [], None)
    assert found.facts["tensorflow"] == has.tensorflow and len(found.facts["paths"]) == 5
