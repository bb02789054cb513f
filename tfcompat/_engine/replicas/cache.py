"""Compiled steps, found by fingerprint, and forgotten with the objects that they use."""

from __future__ import annotations

import collections
import contextlib
import logging
import weakref
from typing import Any, Callable, Hashable, NamedTuple

from tfcompat._common.state import Part
from tfcompat._engine.replicas.fingerprint import Fingerprint, Identity

logger = logging.getLogger("tfcompat")

#: Programs kept in all. Each of a step's input signatures takes one.
CAPACITY = 128
#: Compilations of one step and signature after which the user is told.
TRACES_BEFORE_WARNING = 10


class _Entry(NamedTuple):
    key: Hashable
    required: Fingerprint
    program: Any
    watchers: list[Any]


class ProgramCache(Part):
    """The most recently used programs."""

    def __init__(self) -> None:
        self._entries: collections.OrderedDict[object, _Entry] = collections.OrderedDict()

    def get(
        self, key: Hashable, fingerprint: Callable[[], Fingerprint], compile: Callable[[], Any]
    ) -> Any:
        """The program for this key whose captured values are still current."""
        before = fingerprint()
        for handle, entry in reversed(list(self._entries.items())):
            if entry.key == key and entry.required.items() <= before.items():
                with contextlib.suppress(KeyError):  # Another thread may have pushed it out.
                    self._entries.move_to_end(handle)
                return entry.program
        if sum(entry.key == key for entry in list(self._entries.values())) == TRACES_BEFORE_WARNING:
            logger.warning(
                "run_replica has compiled the same step %d times, because a value that it captures "
                "or an int among its arguments keeps changing. Pass it as a float or an array.",
                TRACES_BEFORE_WARNING,
            )
        program = compile()
        self._add(key, _unchanged(before, fingerprint()), program)
        return program

    def _add(self, key: Hashable, required: Fingerprint, program: Any) -> None:
        handle, entries = object(), self._entries
        watchers = []
        for token in required.values():
            if isinstance(token, Identity):
                with contextlib.suppress(TypeError):
                    watchers.append(
                        weakref.ref(token.target(), lambda _: entries.pop(handle, None))
                    )
        entries[handle] = _Entry(key, required, program, watchers)
        if len(entries) > CAPACITY:
            entries.popitem(last=False)


def _unchanged(before: Fingerprint, after: Fingerprint) -> Fingerprint:
    """What a program depends on. What tracing itself changed, such as a counter, is an output.

    An object that tracing put in place, such as an optimizer made on first use, does count.
    """
    changed = [
        path
        for path, token in before.items()
        if after.get(path) != token
        and (isinstance(token, Identity) or not isinstance(after.get(path), Identity))
    ]
    return {
        path: token
        for path, token in after.items()
        if (path in before or isinstance(token, Identity))
        and not any(path[: len(prefix)] == prefix for prefix in changed)
    }
