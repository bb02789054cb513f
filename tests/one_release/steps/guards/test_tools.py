"""Reads are seen under the tools that run people's scripts, and the tools go on working."""

import cProfile
import io
import pdb
import runpy
import sys

import coverage
import pytest

import tfcompat
from tests.support.keras import scope

SCRIPT = """
import tensorflow as tf, tfcompat
from tfcompat._platform.autograph import unconverted

@unconverted
def step():
    traces.append(1)
    pause()
    return tf.constant(weight)

traces, results = [], []
for weight in (1.0, 1.0, 2.0, 2.0):
    results.append(float(tfcompat.run_replica(step, reduce="mean")))
"""


@pytest.fixture
def script(tmp_path, clean_keras):
    (tmp_path / "train.py").write_text(SCRIPT)
    return str(tmp_path / "train.py")


def run(script, replicas=1, pause=lambda: None, name="__main__"):
    with scope(replicas):
        names = runpy.run_path(script, {"pause": pause}, name)
    assert names["results"] == [1, 1, 2, 2]
    return len(names["traces"]) / replicas


@pytest.mark.parametrize("name", ["__main__", "<run_path>"])
def test_a_profiler(script, name):
    profile = cProfile.Profile()
    assert profile.runcall(run, script, 2, name=name) == 2
    assert any(getattr(each.code, "co_name", None) == "step" for each in profile.getstats()) or (
        sys.version_info < (3, 12)  # There it sees no other thread.
    )


@pytest.mark.parametrize("replicas", [1, 2])
def test_coverage(script, replicas):
    measure = coverage.Coverage(data_file=None, include=[script], config_file=False)
    measure.start()
    try:
        assert run(script, replicas) == 2
    finally:
        measure.stop()
    assert {7, 8, 9, 13} <= set(measure.get_data().lines(script))


def debugger(commands):
    output = io.StringIO()
    return pdb.Pdb(stdin=io.StringIO(commands), stdout=output, nosigint=True, readrc=False), output


def test_a_breakpoint_in_the_step(script):
    tool, output = debugger(f"break {script}:9\ncontinue\n" + "p 100 * weight\ncontinue\n" * 2)
    try:
        assert tool.runcall(run, script) == 2
    finally:
        tool.clear_all_breaks()
    assert "100.0" in output.getvalue() and "200.0" in output.getvalue()


def test_a_debugger_that_the_step_starts(script, capsys):
    (tool, output), before = debugger("continue\n"), sys.gettrace()
    pauses = [tool.set_trace]
    try:
        assert run(script, pause=lambda: pauses and pauses.pop()()) <= 3
    finally:
        sys.settrace(before)
    assert "(Pdb)" in output.getvalue() and "Unknown" not in capsys.readouterr().out


def test_code_without_a_file(clean_keras):
    """As in a notebook or a console."""
    names = {"pause": lambda: None}
    with scope():
        exec(compile(SCRIPT, "<ipython-input-1-ab>", "exec"), names)
    assert (names["results"], len(names["traces"])) == ([1, 1, 2, 2], 2)


def test_nothing_stays_behind_after_an_error(clean_keras):
    before = sys.gettrace()
    with scope(), pytest.raises(Exception, match="division"):
        tfcompat.run_replica(lambda: 1 // 0)
    assert sys.gettrace() is before
    assert sys.version_info < (3, 12) or "tfcompat" not in map(sys.monitoring.get_tool, range(6))
