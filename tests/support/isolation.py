"""Run a function in a process whose TensorFlow runtime has not started.

A copy of the test process is put aside after ``import tensorflow`` and before any op. Forking
that copy takes no time, where a new interpreter would spend seconds on the import.
"""

import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import traceback
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TIMEOUT = 900


class Zygote:
    """Each call gets a new process. With ``keep``, all calls share one."""

    def __init__(self, keep=False):
        self._requests, theirs = multiprocessing.Pipe()
        if os.fork() == 0:
            self._requests.close()
            _serve(theirs, _answer if keep else _answer_in_a_child)
        theirs.close()

    def __call__(self, function, *args):
        """Return ``function(*args)``; the function must be importable."""
        self._requests.send_bytes(pickle.dumps((function, args)))
        succeeded, result = self._requests.recv()
        assert succeeded, result
        return result


def _serve(requests, answer):
    try:
        while True:
            answer(requests, requests.recv_bytes())
    finally:
        for child in multiprocessing.active_children():
            child.kill()
        os._exit(0)


def _answer_in_a_child(requests, request):
    child = os.fork()
    if child == 0:
        _answer(requests, request)
        os._exit(0)
    status = os.waitpid(child, 0)[1]
    if status:
        requests.send((False, f"The process ended with wait status {status}."))


def _answer(requests, request):
    signal.alarm(TIMEOUT)
    try:
        function, args = pickle.loads(request)
        requests.send((True, function(*args)))
    except BaseException:
        requests.send((False, traceback.format_exc()))
    signal.alarm(0)


def python(code, *options):
    """Run code in a new interpreter, and return what it printed."""
    done = subprocess.run(
        [sys.executable, *options, "-c", code],
        cwd=ROOT,
        capture_output=True,
        text=True,
        timeout=TIMEOUT,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout
