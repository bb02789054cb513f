"""The compiled steps of ``run_replica``, which are forgotten with the objects that they use."""

from __future__ import annotations

import collections
import contextlib
import logging
import weakref
from typing import Any, Callable, Hashable, NamedTuple

from tfcompat._backend import keras_settings
from tfcompat._common.state import Part
from tfcompat._engine.baked_values.fingerprint import (
    Fingerprint,
    Identity,
    fingerprint,
    unchanged_part,
)
from tfcompat._engine.baked_values.reads import Reads, Recorder

logger = logging.getLogger("tfcompat")
#: Programs kept in all. Each of a step's input signatures takes one.
CAPACITY = 128
#: Compilations of one step and signature after which the user is told.
TRACES_BEFORE_WARNING = 10


class Entry(NamedTuple):
    """A program, and the values that it holds for."""

    key: Hashable
    required: Fingerprint
    reads: Reads
    program: Any
    watchers: list[Any]

    def captured(self) -> list[object]:
        """The objects that the step refers to by name, in an order that those names decide."""
        tokens = {**self.required, **self.reads.tokens()}
        named = sorted(
            (item for item in tokens.items() if item[0][:1] != (keras_settings.PART,)),
            key=lambda item: (len(item[0]), str(item[0])),
        )
        return [token.target() for _, token in named if isinstance(token, Identity)]


class ProgramCache(Part):
    """The most recently used programs."""

    def __init__(self) -> None:
        self._entries: collections.OrderedDict[object, Entry] = collections.OrderedDict()

    def get(self, key: Hashable, step: dict[str, Any], compile: Callable[[], Any]) -> Entry:
        """The entry for this key whose values are current. A trace starts from ``step``."""
        now, changes = fingerprint(step), []
        for handle, entry in reversed(list(self._entries.items())):
            if entry.key == key:
                same = entry.required.items() <= now.items()
                change = (
                    entry.reads.first_change() if same else _first_difference(entry.required, now)
                )
                if change is None:
                    with contextlib.suppress(KeyError):  # Another thread may have pushed it out.
                        self._entries.move_to_end(handle)
                    return entry
                changes.append(change)
        if len(changes) == TRACES_BEFORE_WARNING:
            logger.warning(
                "run_replica has compiled the same step %d times, because %s keeps changing. Pass "
                "it in args as a float or an array, or keep it where the step does not reach it.",
                TRACES_BEFORE_WARNING,
                changes[0],
            )
        with Recorder() as recorder:
            fingerprint(step, found=recorder.reach)
            program = compile()
        required = unchanged_part(now, fingerprint(step, found=recorder.reach))
        return self._add(Entry(key, required, recorder.finish(), program, []))

    def forget(self, matches: Callable[[Any], bool]) -> None:
        """Drop the programs whose keys match."""
        for handle, entry in list(self._entries.items()):
            if matches(entry.key):
                self._entries.pop(handle, None)

    def _add(self, entry: Entry) -> Entry:
        handle, entries = object(), self._entries
        named = [
            token for path, token in entry.reads.tokens().items() if path[0] != keras_settings.PART
        ]
        for token in (*entry.required.values(), *named):
            if isinstance(token, Identity):
                with contextlib.suppress(TypeError):
                    entry.watchers.append(
                        weakref.ref(token.target(), lambda _: entries.pop(handle, None))
                    )
        entries[handle] = entry
        if len(entries) > CAPACITY:
            entries.popitem(last=False)
        return entry


def _first_difference(required: Fingerprint, now: Fingerprint) -> str:
    root, *keys = next(path for path, token in required.items() if path and now.get(path) != token)
    names = [str(key[0] if isinstance(key, tuple) else key) for key in keys]
    return ".".join(names) if root == "func" and names else "one of its arguments"
