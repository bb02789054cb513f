"""The notes that are kept while a step is traced: what it has read of each object, and written."""

from __future__ import annotations

import abc
import argparse
import collections
import enum
import types
from typing import Any, Hashable, Iterable, Iterator, NamedTuple, Tuple

from tfcompat._model_state import keras_settings, reach
from tfcompat._platform.libraries import Origin, is_library, origin_of, origin_of_code
from tfcompat._platform.tf import is_tensor
from tfcompat._steps.guards import probes
from tfcompat._steps.guards.probes import ABSENT, Lookup, Probe
from tfcompat._steps.guards.watched import Watched

_PLAIN = (object, abc.ABC, types.SimpleNamespace, *argparse.Namespace.__mro__)
#: A probe, and what stands for its key.
Place = Tuple[Probe, Hashable]


class Shadow(enum.Enum):
    """Stands for a value of the step's that we do not have."""

    #: All that it was made from counts as read in full.
    UNKNOWN = enum.auto()
    #: A function that the step has just defined.
    FUNCTION = enum.auto()


UNKNOWN = Shadow.UNKNOWN


class Use(enum.IntEnum):
    """How much of a value is read by code that is not watched."""

    NONE = 0
    #: TensorFlow and Keras look into collections and arrays, but not into plain objects.
    BY_FRAMEWORK = 1
    WHOLE = 2


class View(NamedTuple):
    """Stands for a copy of some collections, or an iterator over them. They have been opened."""

    of: Any


class Notes:
    """What is known of one object."""

    def __init__(self, value: object) -> None:
        self.value = value
        #: The key of each read.
        self.reads: dict[Place, Any] = {}
        #: What was there when a place was first read or written.
        self.before: dict[Place, Any] = {}
        self.written: set[Place] = set()
        #: A copy of a collection, from before the step changed it.
        self.original: Any = None
        self.use = Use.NONE
        #: Each look at its owner gives a new one, so the step has another object than we have.
        self.is_copy = False
        #: How often the step has got that other one, and done more than look into it.
        self.kept = 0
        #: It is a collection among the step's arguments, which are made anew for each call.
        self.is_given = False


def place_of(probe: Probe, key: object) -> Place:
    """Name the place of a read. Keys are scalars, but not all can be hashed."""
    return probe, key if type(key) is str else (repr(key),)


def is_array_like(value: object) -> bool:
    """Whether this is an array, or a library's table that can be made into one."""
    convert = probes.member(type(value), "__array__")
    is_own = (
        type(convert) is types.FunctionType and origin_of_code(convert.__globals__) is Origin.OWN
    )
    return not (convert is ABSENT or is_own or keras_settings.is_frameworks(value))


class ReadLedger:
    """It holds on to every object that it has notes of, so that their ``id``s stay their own."""

    def __init__(self, watched: Watched) -> None:
        self.watched = watched
        self.notes: dict[int, Notes] = {}
        #: Attributes that were read of objects that a library had given, and whether as optional.
        self._stray_names: dict[str, bool] = {}
        #: The graph calls Python, whose functions go on using the objects that they have captured.
        self.calls_python = False

    def of(self, value: object) -> Notes:
        """The notes of an object."""
        return self.notes.get(id(value)) or self.notes.setdefault(id(value), Notes(value))

    def read(self, owner: object, probe: Probe, key: object = None) -> Any:
        """Note a read, and return its result."""
        result = probe(owner, key)
        if not (probes.is_scalar(owner) or is_tensor(owner)):
            notes = self.note(owner, probe, key, result)
            if notes.is_copy and not probes.is_scalar(result) and type(result) is not probes.Parts:
                self._note_copy(result)
        return keras_settings.unwrapped(result)

    def note(self, owner: object, probe: Probe, key: object, result: object) -> Notes:
        """Note a read that has given this result."""
        notes, place = self.of(owner), place_of(probe, key)
        if place not in notes.before:
            notes.before[place] = result if notes.original is None else probe(notes.original, key)
        notes.reads[place] = key
        return notes

    def named_values(self) -> Iterator[tuple[str, Any]]:
        """What has been read so far, each with its name or ``""``."""
        for notes in list(self.notes.values()):
            for place, key in notes.reads.items():
                name, value = (
                    key.args[0] if type(key) is Lookup and key.args else key,
                    notes.before[place],
                )
                values = value if type(value) is probes.Parts else [value]
                yield from ((name if type(name) is str else "", each) for each in values)

    def look_up(self, owner: object, lookup: Lookup) -> Any:
        """Note a read by code that is not watched, and return its result or a copy of it."""
        notes, place = self.of(owner), place_of(probes.looked_up, lookup)
        if place in notes.reads and self.is_copy(notes.before[place]):
            return self._note_copy(notes.before[place])
        result = self.read(owner, probes.looked_up, lookup)
        if probes.is_scalar(result) or self.is_copy(result):
            return result
        is_stored = result is keras_settings.unwrapped(probes.looked_up(owner, lookup))
        return result if is_stored else self._note_copy(result)

    def _note_copy(self, value: object) -> Any:
        notes = self.of(value)
        notes.is_copy = True
        notes.kept += 1
        return value

    def is_copy(self, value: object) -> bool:
        """See ``Notes.is_copy``."""
        return id(value) in self.notes and self.notes[id(value)].is_copy

    def looked_into(self, value: object) -> None:
        """The step has taken one thing from this value, and let go of it."""
        if self.is_copy(value):
            self.notes[id(value)].kept -= 1

    def write(self, owner: object, probe: Probe, key: object, value: object = None) -> None:
        """Note that the step is about to put a value in a place."""
        self.change(owner, value)
        notes, place = self.of(owner), place_of(probe, key)
        notes.before.setdefault(place, probe(owner, key))
        notes.written.add(place)

    def change(self, owner: Any, *values: object) -> None:
        """Note that the step is about to change an object, and to put these values into it."""
        notes, kinds = self.of(owner), (dict, list, set, collections.deque)
        kind: Any = next((each for each in kinds if issubclass(type(owner), each)), None)
        if keras_settings.is_frameworks(owner):
            return
        if kind is None and place_of(probes.contents, None) not in notes.before:
            notes.before[place_of(probes.contents, None)] = probes.contents(owner, None)
        if kind is not None and notes.original is None:
            notes.original = kind(dict.items(owner) if kind is dict else kind.__iter__(owner))
        self.use(*values, how=notes.use)

    def use(self, *values: object, how: Use = Use.WHOLE) -> None:
        """Count all of these values as read, since code that is not watched has got them."""
        waiting = list(values)
        while waiting:
            value = keras_settings.unwrapped(waiting.pop())
            if type(value) is View:
                waiting += value.of
            elif not (probes.is_scalar(value) or is_tensor(value) or self.of(value).use >= how):
                self.of(value).use = how
                waiting += self._read_whole(value)

    def _read_whole(self, value: Any) -> Iterable[Any]:
        """Read all that a library could read of this very object, and return what it found."""
        cls = type(value)
        if self.watched.function(value) or issubclass(cls, types.ModuleType):
            return ()
        if cls is dict and "__spec__" in value and is_library(value.get("__name__")):
            return ()  # The globals of a library, which lead to all the rest of it.
        if self._is_only_passed_on(value):
            return ()
        if issubclass(cls, type):
            return [self.read(value, probes.attribute, name) for name in _settings_of_class(value)]
        if keras_settings.is_frameworks(value):
            names = keras_settings.names_in(value)
            settings = [self.read(value, probes.attribute, name) for name in names]
            return [*settings, *keras_settings.parts_of(value)]
        if cls is types.FunctionType and origin_of_code(value.__globals__) is Origin.FRAMEWORK:
            return ()
        parts = self.read(value, probes.numbers if is_array_like(value) else probes.contents)
        is_scalar = reach.by_class(lambda kind: issubclass(kind, reach.SCALARS))
        parts = [each for each in parts if not is_scalar(each)]
        for part in parts if self.is_copy(value) else ():
            if id(part) not in self.notes:
                self.of(part).is_copy = True
        return [*parts, *self._read_globals(value), *[cls] * (not is_library(cls.__module__))]

    def _is_only_passed_on(self, value: object) -> bool:
        cls = type(value)
        is_plain = all(
            each in _PLAIN or origin_of(each.__module__) is Origin.OWN for each in cls.__mro__
        )
        is_opened = probes.member(cls, "__attrs_attrs__") is not ABSENT  # By tf.nest.
        return self.of(value).use is Use.BY_FRAMEWORK and is_plain and not is_opened

    def _read_globals(self, function: object) -> Iterator[Any]:
        """Those that an installed function names. The code of other modules is not entered."""
        code, namespace = reach.code_of(function) or (None, {})
        for name in reach.names_in(code, "LOAD_GLOBAL") if code else ():
            value = namespace.get(name)
            is_code = issubclass(type(value), (type, types.FunctionType, types.ModuleType))
            if name in namespace and (not is_code or getattr(value, "__globals__", 0) is namespace):
                yield self.read(namespace, probes.item, name)

    def use_attributes(self, value: object) -> None:
        """Count as read all that the user has put on a module, or on an object of Keras's."""
        if issubclass(type(value), types.ModuleType) or keras_settings.is_frameworks(value):
            names = keras_settings.users_names(value) if _may_hold_settings(value) else []
            self.use(*(self.read(value, probes.attribute, name) for name in names))
        self.use(value)

    def use_any_attribute(self) -> None:
        """The step reads one whose name we do not have, of an object that we do not have."""
        for notes in [each for each in self.notes.values() if each.use]:
            self.use_attributes(notes.value)

    def note_stray(self, name: str, optional: bool = False) -> None:
        """Note the read of an attribute of an object that we do not have."""
        self._stray_names[name] = optional or self._stray_names.get(name, False)

    def close(self) -> None:
        """After the trace: take in what it has made, such as layers, and what was left open."""
        self.use(*(notes.value for notes in list(self.notes.values()) if notes.kept > 0))
        done: set[int] = set()
        while True:
            used = [n.value for key, n in self.notes.items() if n.use and key not in done]
            if not used:
                return
            done.update(map(id, used))
            for value in used:
                self.use(*self._read_strays(value))
                if not is_array_like(value):
                    self.use(*self._read_whole(value), how=self.of(value).use)

    def _read_strays(self, value: object) -> Iterator[Any]:
        # Such an object came from one that is used. Of other objects, all is read anyway.
        is_unread = _may_hold_settings(value) or self._is_only_passed_on(value)
        for name, optional in self._stray_names.items() if is_unread else ():
            is_there = optional or probes.attribute(value, name) is not ABSENT
            if is_there and not keras_settings.is_bookkeeping(value, name):
                yield self.read(value, probes.attribute, name)


def _may_hold_settings(value: object) -> bool:
    if issubclass(type(value), types.ModuleType):
        return not is_library(reach.own_dict(value).get("__name__"))
    return keras_settings.is_frameworks(value)


def _settings_of_class(cls: type) -> list[str]:
    # An installed class may also keep lists of its instances, and the like.
    return [
        name
        for base in cls.__mro__
        if not is_library(base.__module__)
        for name, value in vars(base).items()
        if not (name.startswith(("__", "_abc_")) or hasattr(type(value), "__get__"))
        if origin_of(base.__module__) is Origin.OWN or probes.is_scalar(value)
    ]
