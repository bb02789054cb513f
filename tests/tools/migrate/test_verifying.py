"""``tfcompat migrate --verify`` writes only if the user's command passes as before."""

import os
import shlex
import sys
from pathlib import Path

from tests.support.commands import refusal, report, tfcompat
from tests.tools.migrate.test_files import put

PYTHON = shlex.quote(sys.executable)
# NumPy is real, and the comment makes these files a part of a TensorFlow project.
CODE = """import numpy as np  # For keras.
def limit():
    return np.Inf
def hole():
    return np.NaN
def total(values):
    return np.product(values)
"""
TESTS = """import inspect, sums
def test_that_fails_anyway():
    assert False
def test_spelling():
    assert {!r} in inspect.getsource(sums)
"""


def test_it_writes_if_the_command_still_passes_and_leaves_nothing_else():
    path, command = put("src/sums.py", CODE), f"{PYTHON} -c 'import sums' && touch made"
    tfcompat("migrate", "src", "--verify", command)
    assert "np.prod(" in path.read_text() and os.listdir() == ["src"]
    assert os.listdir("src") == ["sums.py"]


def test_it_names_the_rewrite_at_fault():
    path = put("sums.py", CODE)
    done = tfcompat("migrate", ".", "--verify", "grep -c NaN sums.py", status=1)
    assert "sums.py:5:12: TFC119 NumPy 2 has no NaN." in done.stdout
    assert path.read_text() == CODE


def test_tests_count_one_by_one_and_see_the_copy():
    path, command = put("sums.py", CODE), f"{PYTHON} -m pytest '{Path.cwd()}/test_sums.py'"
    put("test_sums.py", TESTS.format("np.product"))
    fault = report("migrate", ".", "--verify", command, status=1)["fault"]
    assert (fault["line"], fault["lost"]) == (7, ["test_sums::test_spelling"])
    assert path.read_text() == CODE
    put("test_sums.py", TESTS.format("def total"))
    assert report("migrate", ".", "--verify", command)["fault"] is None
    assert "np.prod(" in path.read_text()


def test_a_command_that_proves_nothing_is_refused(tmp_path_factory):
    path, mark = put("sums.py", CODE), tmp_path_factory.mktemp("marks") / "once"
    failing = tfcompat("migrate", ".", "--verify", "echo Why; false", status=2).stderr
    assert "fails before any rewrite" in failing and "Why" in failing.splitlines()
    assert "only at times" in tfcompat("migrate", ".", "--verify", f"mkdir {mark}", status=2).stderr
    assert "excludes --check" in refusal("migrate", ".", "--check", "--verify", "true")
    assert path.read_text() == CODE
