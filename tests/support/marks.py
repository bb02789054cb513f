"""Marks for the tests that take long and little depend on the release.

Such a test runs on the lines that its mark names, or with ``TFCOMPAT_TEST_ALL=1`` on all.
``make test`` leaves them to ``make test-wide``.
"""

import os

import pytest

from tfcompat._releases import NEWEST


def only_on(*lines):
    """Each such test runs on the newest line too."""
    return pytest.mark.long(lines=[*lines, NEWEST.name])


def main_lines_and(*more):
    return only_on("1.13", "2.8", *more)


main_lines, later_lines, newest_line = main_lines_and(), only_on("2.8"), only_on()
#: With these, each generation of TPU set-up has a line.
tpu_lines = main_lines_and("1.14", "1.15", "2.0", "2.2")
#: For the slowest, whose code other tests reach too.
outside_ci = pytest.mark.long(lines=[])


def select(items):
    """Skip the long tests of other lines. Returns the tests of the part that is asked for."""
    line = os.environ.get("TFCOMPAT_RELEASE", NEWEST.name)
    for item in items:
        for mark in list(item.iter_markers("long")):
            lines = mark.kwargs["lines"]
            if line not in lines and not os.environ.get("TFCOMPAT_TEST_ALL"):
                reason = f"without TFCOMPAT_TEST_ALL=1 it runs on {', '.join(lines) or 'no line'}"
                item.add_marker(pytest.mark.skip(reason=reason))
    for variable, wanted in [("TFCOMPAT_TEST_SHORT_ON", False), ("TFCOMPAT_TEST_LONG_ON", True)]:
        # The tests of the commands belong to no line, and are never parted.
        if os.environ.get("TFCOMPAT_RELEASE") in os.environ.get(variable, "").split():
            items = [item for item in items if bool(item.get_closest_marker("long")) == wanted]
    return items
