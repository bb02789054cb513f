"""Locks between processes. The system drops them when a process dies, so none goes stale."""

from __future__ import annotations

import contextlib
import sys
from pathlib import Path
from typing import Iterator


@contextlib.contextmanager
def locked(path: Path, *, shared: bool = False, wait: bool = True) -> Iterator[int]:
    """Yields the lock's descriptor: a child that inherits it holds the lock too.

    Raises:
        BlockingIOError: It is taken, and we were not to wait.
    """
    import fcntl  # Windows has none, and does without the cache.

    path.parent.mkdir(parents=True, exist_ok=True)
    kind = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    with open(path, "a") as file:
        try:
            fcntl.flock(file, kind | fcntl.LOCK_NB)
        except BlockingIOError:
            if not wait:
                raise
            print(f"Waiting for another tfcompat, which has {path.stem}", file=sys.stderr)
            fcntl.flock(file, kind)
        yield file.fileno()
