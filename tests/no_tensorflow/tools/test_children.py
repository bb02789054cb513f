"""A child ends with the command that started it, and its output costs no memory."""

import fcntl
import os
import signal
import subprocess
import sys
import time
import tracemalloc

import pytest

from tests.support.isolation import ROOT
from tfcompat._tools import children

#: Three processes share a lock, which is free only once all are gone.
FAMILY = """\
import fcntl, subprocess, sys, time

def main(folder, lock, seconds):
    held = open(lock, "w")
    fcntl.flock(held, fcntl.LOCK_EX)
    for apart in (False, True):
        subprocess.Popen(["sleep", "100"], pass_fds=[held.fileno()], start_new_session=apart)
    print(folder, flush=True)
    time.sleep(float(seconds))
"""
LOUD = """\
import os

def main(folder):
    for _ in range(200):
        os.write(1, b"." * 10**6 + b"\\n")
    os.write(2, b"out of memory\\n")
    os.kill(os.getpid(), 9)
"""


def is_free(lock):
    with open(lock) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


def run(folder, source, *arguments, timeout=None):
    (folder / "script.py").write_text(source)
    path = {"PYTHONPATH": str(folder)}
    return children.run(sys.executable, "script", arguments, timeout=timeout, variables=path)


@pytest.mark.parametrize("sent", [signal.SIGKILL, signal.SIGHUP])
def test_nothing_outlives_a_killed_command(sent, tmp_path):
    (tmp_path / "script.py").write_text(FAMILY)
    code = "import sys; from tfcompat._tools import children\n"
    code += "children.run(sys.executable, 'script', sys.argv[1:], timeout=None, show_output=True)"
    with subprocess.Popen(
        [sys.executable, "-c", code, tmp_path / "lock", "100"],
        env={**os.environ, "PYTHONPATH": f"{tmp_path}{os.pathsep}{ROOT}"},
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    ) as command:
        folder = command.stderr.readline().strip()
        assert os.path.isdir(folder) and not is_free(tmp_path / "lock")
        os.killpg(command.pid, sent)
    deadline = time.monotonic() + 30
    while os.path.exists(folder) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert is_free(tmp_path / "lock") and not os.path.exists(folder)


def test_nothing_outlives_the_script(tmp_path):
    assert run(tmp_path, FAMILY, str(tmp_path / "lock"), "0").failure is None
    assert is_free(tmp_path / "lock")


def test_a_script_that_does_not_end_is_stopped(tmp_path):
    outcome = run(tmp_path, FAMILY, str(tmp_path / "lock"), "100", timeout=1)
    assert outcome.failure.message == "no end after 1 s" and outcome.seconds < 30


def test_only_the_end_of_the_output_is_kept(tmp_path):
    tracemalloc.start()
    try:
        outcome = run(tmp_path, LOUD)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert outcome.failure.message == 'killed by SIGKILL (its last output: "out of memory")'
    assert peak < 5e6
