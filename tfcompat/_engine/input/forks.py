"""Copies of this process that call one function for us.

The standard pools will not do: they cannot be stopped in the middle of a task, and their workers
outlive a parent that is killed.
"""

from __future__ import annotations

import contextlib
import gc
import multiprocessing
import os
import pickle
import queue
import signal
import sys
import traceback
import warnings
import weakref
from typing import Any, Callable, NamedTuple, NoReturn

from tfcompat._backend import internals, seeds
from tfcompat._common.state import Part, state
from tfcompat._errors import LoaderError


class _Pipes(Part):
    outlives_reset = True

    def __init__(self) -> None:
        #: Our ends of all pipes. A new worker closes them, so that each sees its end when we die.
        self.ours: Any = weakref.WeakSet()


class UnforkableError(Exception):
    """The work cannot be done in another process. The message is the cause."""


class WorkerTracebackError(Exception):
    """Holds the text of a traceback in a worker."""


class _Worker(NamedTuple):
    pid: int
    pipe: Any


class Forks:
    """``add`` starts a worker. Threads may then ``call``, as many at once as there are workers."""

    def __init__(self, function: Callable[[int], Any]) -> None:
        self._function = function
        self._all: list[_Worker] = []
        self._idle: queue.SimpleQueue[_Worker] = queue.SimpleQueue()
        self._ended: dict[int, int] = {}

    def __enter__(self) -> Forks:
        return self

    def __exit__(self, *_: Any) -> None:
        self.kill()
        for worker in self._all:
            self._status(worker, wait=True)
            worker.pipe.close()

    def add(self) -> None:
        """Start one more worker, as a copy of this process as it is now."""
        if not hasattr(os, "fork"):
            raise UnforkableError("This system has no fork")
        _flush()
        # A lock that another thread holds would stay locked in the copy.
        with seeds.global_generators_lock(), state.lock, internals.while_forking():
            self._fork()
        self._idle.put(self._all[-1])

    def _fork(self) -> None:
        ours, theirs = multiprocessing.Pipe()
        state.of(_Pipes).ours.add(ours)
        with theirs, warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # Of TensorFlow's idle threads.
            try:
                pid = os.fork()
            except OSError as error:
                raise UnforkableError(f"No worker could be started ({error})") from error
            if pid == 0:
                _serve(self._function, theirs)
            self._all.append(_Worker(pid, ours))

    def kill(self) -> None:
        """Stop all workers at once, which also ends the calls that wait for them."""
        for worker in self._all:
            if worker.pid not in self._ended:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(worker.pid, signal.SIGKILL)

    def call(self, index: int) -> Any:
        """Return the function's result, or raise its error."""
        worker = self._idle.get()
        try:
            worker.pipe.send(index)
            while not worker.pipe.poll(0.5):  # A child of its own may hold the pipe open.
                if self._status(worker, wait=False) is not None:
                    raise EOFError
            answer = worker.pipe.recv_bytes()
        except (EOFError, OSError):
            status = self._status(worker, wait=True) or 0
            code = f"signal {status & 0x7F}" if status & 0x7F else f"exit code {status >> 8}"
            raise LoaderError(
                f"The worker that loaded batch {index} died ({code}). If it was killed for lack "
                "of memory, lower workers or max_queue_size; to debug it, use workers=1."
            ) from None
        finally:
            self._idle.put(worker)
        result, error, where = pickle.loads(answer)
        if error is None:
            return result
        raise error from WorkerTracebackError(f"\n{where}")

    def _status(self, worker: _Worker, wait: bool) -> int | None:
        if worker.pid not in self._ended:
            try:
                pid, status = os.waitpid(worker.pid, 0 if wait else os.WNOHANG)
            except ChildProcessError:  # The program has its children reaped for it.
                pid, status = worker.pid, 0
            if pid:
                self._ended[pid] = status
        return self._ended.get(worker.pid)


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(AttributeError, OSError, ValueError):
            stream.flush()


def _serve(function: Callable[[int], Any], pipe: Any) -> NoReturn:
    try:
        gc.freeze()  # Collecting an inherited session would wait for threads that are gone.
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent gets it too, and kills us.
        for other in list(state.of(_Pipes).ours):
            other.close()
        _bar_tensorflow(pipe)
        while True:
            answer = _answer(function, pipe.recv())
            _flush()
            pipe.send_bytes(answer)
    finally:
        os._exit(1)


def _answer(function: Callable[[int], Any], index: int) -> bytes:
    try:
        result = function(index)
    except BaseException as error:
        return _failure(error, traceback.format_exc())
    try:
        return pickle.dumps((result, None, None), pickle.HIGHEST_PROTOCOL)
    except Exception as error:
        return _failure(UnforkableError(f"A batch cannot be sent to this process ({error})"), "")


def _failure(error: BaseException, where: str) -> bytes:
    try:
        answer = pickle.dumps((None, error, where))
        pickle.loads(answer)
    except Exception:
        stand_in = LoaderError(f"The loader raised {type(error).__name__}: {error}")
        return pickle.dumps((None, stand_in, where))
    return answer


def _bar_tensorflow(pipe: Any) -> None:
    """TensorFlow's threads are not copied, so an op would wait for ever. Give up before it."""

    def give_up(*_: Any, **__: Any) -> NoReturn:
        cause = UnforkableError("The loader calls TensorFlow, which hangs in a forked process")
        try:  # An exception would be the loader's to catch, so we answer from here on.
            while True:
                pipe.send_bytes(_failure(cause, ""))
                pipe.recv()
        finally:
            os._exit(1)

    internals.bar_running_ops(give_up)
