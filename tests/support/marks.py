"""Marks that keep ``make test-wide`` short. With ``TFCOMPAT_TEST_ALL=1``, none of them skips."""

import os

import pytest

from tfcompat._releases import NEWEST


def main_lines_and(*more):
    lines = ["1.13", "1.15", "2.8", NEWEST.name, *more]
    return pytest.mark.skipif(
        os.environ.get("TFCOMPAT_RELEASE", NEWEST.name) not in lines
        and not os.environ.get("TFCOMPAT_TEST_ALL"),
        reason=f"without TFCOMPAT_TEST_ALL=1 it runs on {', '.join(lines)}",
    )


#: For tests that take long and little depend on the release.
main_lines = main_lines_and()
#: With these, each generation of TPU set-up has a line.
tpu_lines = main_lines_and("1.14", "2.0", "2.2")
