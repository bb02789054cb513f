"""Copies of this process that call one function for us.

The standard pools will not do: they cannot be stopped in the middle of a task, and their workers
outlive a parent that is killed.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import multiprocessing
import os
import pickle
import queue
import signal
import sys
import threading
import traceback
import warnings
import weakref
from typing import Any, Callable, Iterator, NamedTuple, NoReturn

from tfcompat._common.state import Part, state
from tfcompat._errors import LoaderError
from tfcompat._input import inherited, private
from tfcompat._platform import seeds

_POLL = 0.25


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

    def __exit__(self, *_: object) -> None:
        self.kill()
        for worker in self._all:
            self._status(worker, wait=True)
            worker.pipe.close()

    def add(self) -> None:
        """Start one more worker, as a copy of this process as it is now."""
        if not hasattr(os, "fork"):
            raise UnforkableError("This system has no fork")
        if sys.platform != "linux":
            raise UnforkableError("Forking is safe only on Linux")
        _flush()
        parent, positions = os.getpid(), inherited.read_positions()
        by_main_thread = threading.current_thread() is threading.main_thread()
        with private.while_forking(), self._fork() as (pid, ours, theirs):
            if pid == 0:
                work = functools.partial(_serve, self._function, theirs, positions)
                _become_worker(parent, by_main_thread, work)
            self._all.append(_Worker(pid, ours))
        self._idle.put(self._all[-1])

    @contextlib.contextmanager
    def _fork(self) -> Iterator[tuple[int, Any, Any]]:
        ours, theirs = multiprocessing.Pipe()
        state.of(_Pipes).ours.add(ours)
        with theirs:
            # A lock that another thread holds would stay locked in the copy.
            with seeds.global_generators_lock(), state.lock, warnings.catch_warnings():
                warnings.simplefilter("ignore", DeprecationWarning)  # Of TensorFlow's idle threads.
                try:
                    pid = os.fork()
                except OSError as error:
                    raise UnforkableError(f"No worker could be started ({error})") from error
                if pid == 0:
                    gc.freeze()  # Collecting an inherited session would wait for lost threads.
            yield pid, ours, theirs

    def kill(self) -> None:
        """Stop all workers at once, which also ends the calls that wait for them."""
        for worker in self._all:
            if worker.pid not in self._ended:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(worker.pid, signal.SIGKILL)

    def call(self, index: int, timeout: Callable[[], float]) -> Any:
        """Return the function's result, or raise its error. ``timeout`` tells how long to wait."""
        worker, waited = self._idle.get(), 0.0
        try:
            worker.pipe.send(index)
            while not worker.pipe.poll(_POLL):  # A child of its own may hold the pipe open.
                if self._status(worker, wait=False) is not None:
                    raise EOFError
                waited += _POLL  # By the clock, the time in which we were suspended would count.
                if waited >= timeout():
                    os.kill(worker.pid, signal.SIGKILL)
                    raise LoaderError(
                        f"The worker that loads batch {index} has not answered for {waited:g} "
                        "seconds. If a batch can take so long, raise worker_timeout. If the loader "
                        "waits for a lock or a thread that forking did not copy, use workers=1."
                    )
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


def _become_worker(parent: int, by_main_thread: bool, work: Callable[[], Any]) -> NoReturn:
    try:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent gets it too, and kills us.
        for other in list(state.of(_Pipes).ours):
            other.close()
        inherited.work_while_alive(parent, by_main_thread, work)
    finally:
        os._exit(1)


def _serve(function: Callable[[int], Any], pipe: Any, positions: dict[int, int]) -> NoReturn:
    try:
        _bar_tensorflow(pipe)
        try:
            inherited.open_anew(positions)
        except OSError as error:
            _refuse_all(pipe, f"An open file cannot be opened anew in a worker ({error})")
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


def _bar_tensorflow(pipe: object) -> None:
    # TensorFlow's threads are not copied, so an op would wait for ever. Give up before it.

    def give_up(
        *_: object, **__: object
    ) -> NoReturn:  # An exception would be the loader's to catch.
        _refuse_all(pipe, "The loader calls TensorFlow, which hangs in a forked process")

    private.bar_running_ops(give_up)


def _refuse_all(pipe: Any, cause: str) -> NoReturn:
    try:
        while True:
            pipe.send_bytes(_failure(UnforkableError(cause), ""))
            pipe.recv()
    finally:
        os._exit(1)
