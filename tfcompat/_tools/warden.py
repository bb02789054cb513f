"""Stand between the command line and a child, so that no process outlives either of them.

It runs as a file, with a folder and the child's command as its arguments. Its input is a pipe from
the command line: a byte asks the child to stop, and the pipe's end means that the command line is
done with it or is dead. It leaves the child's exit status in the folder.
"""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

STATUS = "status.txt"
_PR_SET_CHILD_SUBREAPER = 36


def main(folder: str, *command: str) -> None:
    """Run the command to its end, and then end all that it has started."""
    if sys.platform == "linux":  # Orphans become our children, also those in other sessions.
        with contextlib.suppress(ImportError):
            import ctypes

            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)
    abandoned = threading.Event()

    def listen() -> None:
        while os.read(0, 1):
            child.terminate()
        abandoned.set()
        child.kill()

    threading.Thread(target=listen, daemon=True).start()
    status = child.wait()
    _kill_descendants(child.pid)
    if abandoned.is_set():
        shutil.rmtree(folder, ignore_errors=True)
    else:
        Path(folder, STATUS).write_text(str(status))


def _kill_descendants(group: int) -> None:
    if hasattr(os, "killpg"):
        with contextlib.suppress(OSError):
            os.killpg(group, signal.SIGKILL)
    while True:  # Each one that dies hands its own children to us.
        killed = 0
        for orphan in _own_children():
            with contextlib.suppress(OSError):
                os.kill(orphan, signal.SIGKILL)
                os.waitpid(orphan, 0)
                killed += 1
        if not killed:
            return


def _own_children() -> list[int]:
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError, IndexError):
            if int((process / "stat").read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(int(process.name))
    return found


if __name__ == "__main__":
    main(*sys.argv[1:])
