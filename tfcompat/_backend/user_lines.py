"""Find the line of the user's that an op comes from."""

from __future__ import annotations

import os
import sys
import sysconfig
import traceback

from tfcompat._backend.libraries import is_library
from tfcompat._backend.protocols import Operation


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
    if not (os.path.exists(path) or path.startswith(("<ipython", "<stdin", "<string"))):
        return "ipykernel" in path
    modules = (
        m for m in list(sys.modules.values()) if getattr(m, "__dict__", {}).get("__file__") == path
    )
    module = next(modules, None)
    if (
        module is None
        or "ag__" in vars(module)
        or "create_converted_entity_factory" in vars(module)
    ):
        return False
    return not is_library(module.__name__) and not path.startswith(sysconfig.get_path("purelib"))
