"""Turn the notes of a trace into guards."""

from __future__ import annotations

import collections
import functools
import sys
import types
import weakref
from typing import Any, Iterator, Tuple

import numpy as np

from tfcompat._common import alive
from tfcompat._common.state import Part, state
from tfcompat._model_state import keras_settings, reach
from tfcompat._platform.libraries import Origin, origin_of_code
from tfcompat._steps.guards import probes
from tfcompat._steps.guards.guards import (
    Alike,
    Anchor,
    Expected,
    Guard,
    Identity,
    Left,
    Reads,
    Rewrite,
    Row,
    Scalar,
    summary,
)
from tfcompat._steps.guards.ledger import Notes, Place, ReadLedger, is_array_like, place_of
from tfcompat._steps.guards.probes import Lookup, Parts

#: The names that lead from the step to a value; ``None`` if it came by way of a library.
_Path = Tuple[str, ...]
#: A callable that is made anew for each call stays the same, if these parts of it do.
_CALLABLES = {
    types.FunctionType: ("__code__", "__defaults__", "__kwdefaults__"),
    types.MethodType: ("__func__", "__self__"),
    types.BuiltinFunctionType: ("__name__", "__self__"),
    functools.partial: ("func", "args", "keywords"),
}
_CELL = place_of(probes.cell_value, None)


class _Rewritten(Part):
    def __init__(self) -> None:
        #: By the ``id`` of an object and a place in it.
        self.places: Any = weakref.WeakValueDictionary()


def conclude(ledger: ReadLedger, given: object, own_cells: set[int]) -> Reads:
    """Turn the notes of a trace into guards.

    ``own_cells`` are the ``id``s of the variables that the step has made for itself.
    """
    ledger.close()
    with state.lock:
        return _Conclusions(ledger).reads(given, own_cells)


class _Conclusions:
    def __init__(self, ledger: ReadLedger) -> None:
        self._ledger, self._rewritten = ledger, state.of(_Rewritten).places
        self._alike: dict[int, tuple[Alike, object]] = {}
        #: The ``id`` of each object whose guards are made, or waiting to be.
        self._guarded: set[int] = set()
        self._waiting: collections.deque[tuple[Any, _Path | None]] = collections.deque()
        self._anchors: list[Anchor] = []
        self._named: list[tuple[_Path, Identity]] = []

    def reads(self, given: object, own_cells: set[int]) -> Reads:
        expected = self._expected(given, ())
        self._anchor()
        noted: list[Any] = [notes.value for notes in self._ledger.notes.values() if notes.reads]
        for namespace in filter(_is_namespace, noted):
            if id(namespace) not in self._guarded:
                module = sys.modules.get(namespace.get("__name__"))
                is_modules = reach.own_dict(module) is namespace
                self._anchor(namespace, () if is_modules else None)
        for value in noted:  # A library has handed these over. Most were made by the trace.
            if type(value).__weakrefoffset__ and not self._ledger.is_copy(value):
                self._anchor(value)
        cells = {id(each): each for each in noted if _CELL in self._ledger.of(each).reads}
        self._anchor_cells({key: cells[key] for key in cells.keys() - own_cells - self._guarded})
        self._pass_on_writes()
        named = sorted(self._named, key=lambda pair: (len(pair[0]), pair[0]))
        return Reads(expected, self._anchors, [each for _, each in named])

    def _anchor(self, value: object = None, path: _Path | None = None) -> None:
        """Guard this object wherever it is, and all that are waiting."""
        if value is not None:
            self._wait(value, path)
        while self._waiting:
            value, path = self._waiting.popleft()
            guards = self._guards(value, path)
            self._anchors += [Anchor(value, guards)] if guards else []

    def _wait(self, value: object, path: _Path | None) -> bool:
        is_new = id(value) not in self._guarded
        if is_new:
            self._guarded.add(id(value))
            self._waiting.append((value, path))
        return is_new

    def _anchor_cells(self, cells: dict[int, Any]) -> None:
        # A cell would keep its value alive, so it is guarded by way of its functions.
        for each in alive.objects() if cells else ():
            if type(each) is types.FunctionType and each.__closure__:
                if not cells.keys().isdisjoint(map(id, each.__closure__)):
                    self._anchor(each)
        for cell in cells.values():
            self._anchor(cell)

    def _expected(self, value: object, path: _Path | None) -> Expected:
        value = keras_settings.unwrapped(value)
        if probes.is_scalar(value):
            return Scalar(value)
        if type(value) is Parts:
            return Row(value, lambda part: self._expected(part, path))
        if not self._counts_by_parts(value):
            identity = Identity(value)
            if self._wait(value, path) and path is not None:
                self._named.append((path, identity))
            return identity
        if id(value) not in self._alike:
            alike, _ = self._alike[id(value)] = Alike(value), value
            self._guarded.add(id(value))
            alike.guards = self._guards(value, path)
        return self._alike[id(value)][0]

    def _counts_by_parts(self, value: Any) -> bool:
        cls = type(value)
        if cls is types.FunctionType:
            return origin_of_code(value.__globals__) is not Origin.FRAMEWORK
        if cls in _CALLABLES or issubclass(cls, (*reach.COLLECTIONS, types.SimpleNamespace)):
            return True
        is_fixed = issubclass(cls, (type, types.CodeType)) or keras_settings.is_frameworks(value)
        return not is_fixed and (self._ledger.is_copy(value) or is_array_like(value))

    def _guards(self, value: object, path: _Path | None) -> list[Guard]:
        notes = self._ledger.of(value)
        guards = [
            self._guard(notes, place, key, _label(value, place[0], key), path)
            for place, key in list(notes.reads.items())
        ]
        if type(value) in _CALLABLES and self._counts_by_parts(value):
            guards = [*self._of_callable(value, path), *guards]
        elif self._ledger.calls_python and self._may_be_captured(notes):
            guards.append(Guard(probes.identity, value, Scalar(id(value)), ""))
        return guards

    def _may_be_captured(self, notes: Notes) -> bool:
        """What the step is given in collections is copied for it."""
        is_changeable = issubclass(
            type(notes.value), (dict, list, types.SimpleNamespace, np.ndarray)
        )
        return is_changeable and not (notes.is_copy or notes.is_given)

    def _guard(
        self, notes: Notes, place: Place, key: object, label: str, path: _Path | None
    ) -> Guard:
        probe, before = place[0], notes.before[place]
        after = before if self._ledger.is_copy(before) else probe(notes.value, key)
        rewrite = None
        if place in notes.written or not probes.same(before, after):
            rewrite = self._rewrite(notes, place, key, before, after)
            self._ledger.use(after, how=self._ledger.of(before).use)
        if path is not None and label:
            path = (label,) if label.isidentifier() else (*path, label)
        return Guard(probe, key, self._expected(after, path), label, rewrite)

    def _rewrite(
        self, notes: Notes, place: Place, key: object, before: object, after: object
    ) -> Rewrite:
        found, left = summary(before), self._rewritten.get((id(notes.value), place))
        are_scalars = probes.is_scalar(before) and probes.is_scalar(after)
        is_repeated = are_scalars and left and (left.start, left.now) == (found, summary(after))
        if left is None or left.now != found:
            left = self._rewritten[id(notes.value), place] = Left(place[0], key, found)
        left.now = summary(after)
        return Rewrite(left, left.now, found if is_repeated else None)

    def _pass_on_writes(self) -> None:
        """Tell other programs what this trace has left in places that it did not read."""
        for (owner, place), left in list(self._rewritten.items()):
            notes = self._ledger.notes.get(owner)
            if notes is None or place in notes.reads:
                continue
            if place in notes.before:
                before = notes.before[place]
            elif notes.original is not None:
                before = left.probe(notes.original, left.key)
            else:
                continue
            if summary(before) == left.now:
                left.now = summary(left.probe(notes.value, left.key))

    def _of_callable(self, value: object, path: _Path | None) -> Iterator[Guard]:
        for name in _CALLABLES[type(value)]:
            part = getattr(value, name)
            if name != "__self__" and isinstance(part, (tuple, dict)):
                self._ledger.read(part, probes.contents)
            yield Guard(getattr, name, self._expected(part, path), "")
        if type(value) is not types.FunctionType:
            return
        if id(value.__globals__) in self._ledger.notes:
            yield Guard(getattr, "__globals__", self._expected(value.__globals__, path), "")
        for at, (name, cell) in enumerate(zip(value.__code__.co_freevars, value.__closure__ or ())):
            notes = self._ledger.of(cell)
            self._guarded.add(id(cell))
            if _CELL in notes.reads:
                guard = self._guard(notes, _CELL, None, name, path)
                yield guard._replace(probe=probes.captured, key=at)
            elif self._ledger.calls_python:
                yield Guard(probes.captures_as, (at, cell), Scalar(True), name)


def _is_namespace(value: object) -> bool:
    return type(value) is dict and "__builtins__" in value


def _label(owner: object, probe: probes.Probe, key: Any) -> str:
    if probe is probes.item:
        return key if _is_namespace(owner) else f"[{key!r}]"
    if isinstance(key, Lookup) and key.function is getattr:
        return f".{key.args[0]}"
    if isinstance(key, Lookup) and key.args:
        return f"[{key.args[0]!r}]"
    return f".{key}" if probe is probes.attribute else ""
