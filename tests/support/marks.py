"""Marks that several test files use."""

import os

import pytest

#: For tests that take long and little depend on the release. ``make test TF=all`` runs them on all.
main_lines = pytest.mark.skipif(
    os.environ.get("TFCOMPAT_RELEASE", "2.22") not in ("1.13", "1.15", "2.8", "2.22")
    and not os.environ.get("TFCOMPAT_TEST_ALL"),
    reason="by default it runs on 1.13, 1.15, 2.8 and 2.22",
)
