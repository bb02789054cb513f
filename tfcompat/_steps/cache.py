"""Keep programs for as long as the Python values that they have baked in stay the same."""

from __future__ import annotations

import collections
import contextlib
import logging
import weakref
from typing import Any, Callable, Hashable, NamedTuple, TypeVar

from tfcompat._common.state import Part
from tfcompat._platform.protocols import Model
from tfcompat._steps.guards.guards import Reads
from tfcompat._steps.guards.reads import ReadTracker

Traced = TypeVar("Traced")
logger = logging.getLogger("tfcompat")
#: The programs of ``run_replica`` that are kept. Each of a step's input signatures takes one.
CAPACITY = 128
#: Compilations of one step and signature after which the user is told.
TRACES_BEFORE_WARNING = 10


class Entry(NamedTuple):
    """A program, and the values that it holds for."""

    key: Hashable
    reads: Reads
    program: Any
    finalizers: list[Any]

    def captured(self) -> list[object]:
        """The objects that the step refers to by name, in an order that those names decide."""
        return [each.target() for each in self.reads.named]


class ProgramCache(Part):
    """Programs by their keys.

    The process has one for ``run_replica``, whose values are checked at each call. Each model has
    another for its own steps, which are checked once an epoch.
    """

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
        with ReadTracker() as tracker:
            tracker.start_from(step)
            program = compile()
        entry = Entry(key, tracker.finish(), program, [])
        return entry if tracker.interruption else self._add(entry)

    def unchecked(self, key: Hashable) -> Any:
        """Give the program that ``replace`` has kept under this key, or ``None``."""
        entry = self._entries.get(key)
        return entry and entry.program

    def replace(self, key: Hashable, model: Model, compile: Callable[[], Traced]) -> Traced:
        """Compile a step of the model, and keep it as the only program of its key."""
        with ReadTracker() as tracker:
            tracker.use(model)
            program = compile()
        self._entries[key] = Entry(key, tracker.finish(), program, [])
        return program

    def forget_stale(self, matches: Callable[[Any], bool]) -> None:
        """Drop those of the programs whose keys match and whose values have changed."""
        for handle, entry in list(self._entries.items()):
            change = entry.reads.first_change() if matches(entry.key) else None
            if change is not None:
                logger.info("The step is traced again, because %s has changed.", change)
                del self._entries[handle]

    def forget(self, matches: Callable[[Any], bool]) -> None:
        """Drop the programs whose keys match."""
        for handle, entry in list(self._entries.items()):
            if matches(entry.key):
                self._entries.pop(handle, None)

    def _add(self, entry: Entry) -> Entry:
        handle, entries = object(), self._entries
        for value in entry.captured():
            with contextlib.suppress(TypeError):
                entry.finalizers.append(weakref.ref(value, lambda _: entries.pop(handle, None)))
        entries[handle] = entry
        if len(entries) > CAPACITY:
            entries.popitem(last=False)
        return entry
