"""Find the line of the user's that an op comes from."""

from __future__ import annotations

import re
import traceback

from tfcompat._platform.libraries import Origin, origin_of_file
from tfcompat._platform.protocols import Operation

_GENERATED = re.compile(r"[\\/](tmp|__autograph_generated_file)\w{8}\.py$")


class UserLines:
    """The lines that have led to its making, such as the call of ``fit_dataset``, do not count."""

    def __init__(self) -> None:
        self._callers = {(frame.filename, frame.lineno) for frame in traceback.extract_stack()}

    def of(self, op: Operation) -> str | None:
        """The innermost one, as ``file:line``."""
        frames = (tuple(frame)[:2] for frame in reversed(list(op.traceback or ())))
        lines = (f"{f}:{n}" for f, n in frames if (f, n) not in self._callers and _is_users(f))
        return next(lines, None)


def _is_users(path: str) -> bool:
    """Not a library's file, nor one that AutoGraph wrote."""
    return origin_of_file(path) is Origin.OWN and not _GENERATED.search(path)
