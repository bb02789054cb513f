"""Undo, in a forked worker on Linux, what it must not share with its parent."""

from __future__ import annotations

import contextlib
import ctypes
import os
import signal
import stat
import threading
import time
from typing import Any, Callable, NoReturn

from tfcompat._common.state import with_thread_values

_DESCRIPTORS = "/proc/self/fd"
_PR_SET_PDEATHSIG = 1


def read_positions() -> dict[int, int]:
    """In the parent: where each file stands that is open for reading, by its descriptor."""
    positions = {}
    for descriptor in map(int, os.listdir(_DESCRIPTORS)):
        with contextlib.suppress(OSError):  # Another thread may close one, as listdir does.
            flags = _flags(descriptor)
            is_output = descriptor in (1, 2) or flags & (os.O_WRONLY | os.O_APPEND)
            if not is_output and stat.S_ISREG(os.fstat(descriptor).st_mode):
                positions[descriptor] = os.lseek(descriptor, 0, os.SEEK_CUR)
    return positions


def open_anew(positions: dict[int, int]) -> None:
    """Open inherited files again.

    Copies of a descriptor share one position, and would read each other's bytes.
    """
    for descriptor, position in positions.items():
        with contextlib.suppress(FileNotFoundError):  # It was closed before the fork.
            own = os.open(f"{_DESCRIPTORS}/{descriptor}", _flags(descriptor) & os.O_ACCMODE)
            os.lseek(own, position, os.SEEK_SET)
            os.dup2(own, descriptor, inheritable=os.get_inheritable(descriptor))
            os.close(own)


def _flags(descriptor: int) -> int:
    with open(f"/proc/self/fdinfo/{descriptor}") as info:
        return int(info.read().split("flags:")[1].split()[0], 8)


def work_while_alive(parent: int, by_main_thread: bool, work: Callable[[], Any]) -> NoReturn:
    """Run ``work``, and end this process with it or with the parent.

    It gets a new thread. GNU OpenMP keeps a team for each thread, and would wait for ever for that
    of the thread that forked, which was not copied.
    """
    if by_main_thread:  # The kernel sends this when the forking thread ends, even in a C call.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    threading.Thread(target=with_thread_values(work), daemon=True).start()
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)
