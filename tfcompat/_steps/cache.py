"""The compiled steps of ``run_replica``, which are forgotten with the objects that they use."""

from __future__ import annotations

import collections
import contextlib
import logging
import weakref
from typing import Any, Callable, Hashable, NamedTuple

from tfcompat._common.state import Part
from tfcompat._steps.guards.guards import Reads
from tfcompat._steps.guards.reads import Recorder

logger = logging.getLogger("tfcompat")
#: Programs kept in all. Each of a step's input signatures takes one.
CAPACITY = 128
#: Compilations of one step and signature after which the user is told.
TRACES_BEFORE_WARNING = 10


class Entry(NamedTuple):
    """A program, and the values that it holds for."""

    key: Hashable
    reads: Reads
    program: Any
    watchers: list[Any]

    def captured(self) -> list[object]:
        """The objects that the step refers to by name, in an order that those names decide."""
        return [each.target() for each in self.reads.named]


class ProgramCache(Part):
    """The most recently used programs."""

    def __init__(self) -> None:
        self._entries: collections.OrderedDict[object, Entry] = collections.OrderedDict()

    def get(self, key: Hashable, step: dict[str, Any], compile: Callable[[], Any]) -> Entry:
        """The entry for this key whose values are current.

        ``compile`` calls the ``func`` in ``step`` with its ``args``, once or several times.
        """
        changes = []
        for handle, entry in reversed(list(self._entries.items())):
            if entry.key == key:
                change = entry.reads.first_change(step)
                if change is None:
                    with contextlib.suppress(KeyError):  # Another thread may have pushed it out.
                        self._entries.move_to_end(handle)
                    return entry
                changes.append(change)
        if len(changes) == TRACES_BEFORE_WARNING:
            logger.warning(
                "run_replica has compiled the same step %d times, because %s keeps changing. Pass "
                "it in args as a float or an array, or keep it in a tf.Variable.",
                TRACES_BEFORE_WARNING,
                changes[0],
            )
        with Recorder() as recorder:
            recorder.start_from(step)
            program = compile()
        entry = Entry(key, recorder.finish(), program, [])
        return entry if recorder.interruption else self._add(entry)

    def forget(self, matches: Callable[[Any], bool]) -> None:
        """Drop the programs whose keys match."""
        for handle, entry in list(self._entries.items()):
            if matches(entry.key):
                self._entries.pop(handle, None)

    def _add(self, entry: Entry) -> Entry:
        handle, entries = object(), self._entries
        for value in entry.captured():
            with contextlib.suppress(TypeError):
                entry.watchers.append(weakref.ref(value, lambda _: entries.pop(handle, None)))
        entries[handle] = entry
        if len(entries) > CAPACITY:
            entries.popitem(last=False)
        return entry
