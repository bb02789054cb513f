"""What a program requires of Python's values, in a form that is quick to check at each call."""

from __future__ import annotations

import itertools
import operator
import weakref
from typing import Any, Callable, Dict, Hashable, NamedTuple, Sequence, Tuple, Union

from tfcompat._model_state import reach
from tfcompat._model_state.keras_settings import unwrapped
from tfcompat._steps.guards import probes
from tfcompat._steps.guards.probes import Parts, Probe

#: The values that one check has already been through, since they may refer to each other.
_Met = Dict[Tuple[int, int], Any]
#: ``None`` if all is as expected. Else the way to what has changed, which may be empty.
_Change = Union[str, None]


class Scalar:
    """Expects an equal number, string or the like."""

    __slots__ = ("value",)

    def __init__(self, value: object) -> None:
        self.value = value

    def change(self, value: object, _: _Met) -> _Change:
        return None if value is self.value or probes.same(value, self.value) else ""


class Identity:
    """Expects one object, without keeping it alive if that can be helped."""

    __slots__ = ("target",)

    def __init__(self, value: object) -> None:
        try:
            self.target: Callable[[], Any] = weakref.ref(value)
        except TypeError:
            self.target = lambda: value

    def change(self, value: object, _: _Met) -> _Change:
        return None if value is self.target() and value is not None else ""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Identity) and self.change(other.target(), {}) is None


class Row:
    """Expects the ``Parts`` of a probe."""

    def __init__(self, parts: Parts, expected_of: Callable[[Any], Expected]) -> None:
        is_scalar = reach.by_class(lambda cls: issubclass(cls, reach.SCALARS))
        self._are_scalars = list(map(is_scalar, parts))
        self._scalars = Parts(each for each in parts if is_scalar(each))
        self._others = [(at, expected_of(it)) for at, it in enumerate(parts) if not is_scalar(it)]

    def change(self, parts: Any, met: _Met) -> _Change:
        if len(parts) != len(self._are_scalars):
            return ""
        scalars = Parts(itertools.compress(parts, self._are_scalars)) if self._others else parts
        if not (
            all(map(operator.is_, scalars, self._scalars)) or probes.same(scalars, self._scalars)
        ):
            return ""
        for at, expected in self._others:
            change = expected.change(parts[at], met)
            if change is not None:
                return change
        return None


class Alike:
    """Expects any object of a class that passes some guards, such as a dict with the same item."""

    def __init__(self, value: object) -> None:
        self._class = Identity(type(value)).target
        self.guards: list[Guard] = []
        is_constant = type(value) is tuple and all(map(probes.is_scalar, value))
        self._constant = value if is_constant else self

    def change(self, value: object, met: _Met) -> _Change:
        if value is self._constant:
            return None
        if type(value) is not self._class():
            value = unwrapped(value)
            if type(value) is not self._class():
                return ""
        if not self.guards or (id(self), id(value)) in met:
            return None
        met[id(self), id(value)] = value
        return _first_change(self.guards, value, met)


Expected = Union[Scalar, Identity, Row, Alike]


class Left:
    """What traces have left in one place, such as a counter of theirs. Their programs share it."""

    def __init__(self, probe: Probe, key: object, start: Hashable) -> None:
        self.probe, self.key = probe, key
        #: The ``summary`` of what the first of them found there, and of what the last one left.
        self.start = self.now = start


class Rewrite(NamedTuple):
    """What else is no change, in a place that the trace itself wrote to."""

    shared: Left
    #: What this trace left.
    own: Hashable
    #: What it found, if an earlier trace has shown that it would only do the same again.
    repeated: Hashable

    def excuses(self, value: object) -> bool:
        """Whether the value is one of those."""
        found = summary(value)
        return found != self.own and found in (self.shared.now, self.repeated)


def summary(value: object) -> Hashable:
    """Stands for the result of a probe, and keeps no object alive."""
    if type(value) is Parts:
        return tuple(map(summary, value))
    return type(value).__name__, repr(value) if probes.is_scalar(value) else id(value)


class Guard(NamedTuple):
    """One read of one object."""

    probe: Probe
    key: Any
    expected: Expected
    #: The name of a variable, or a way on from one, as in ``.rate`` or ``['rate']``.
    label: str
    rewrite: Rewrite | None = None


def _first_change(guards: Sequence[Guard], owner: object, met: _Met) -> _Change:
    for probe, key, expected, label, rewrite in guards:
        value = probe(owner, key)
        change = expected.change(value, met)
        if change is not None and not (rewrite and rewrite.excuses(value)):
            return change if _starts_with_name(change) else label + change
    return None


def _starts_with_name(change: str) -> bool:
    return change[:1].isidentifier()


class Anchor:
    """The guards on one object, which hold for as long as it lives."""

    def __init__(self, owner: object, guards: list[Guard]) -> None:
        self._owner, self._guards = Identity(owner).target, guards
        # A model has thousands of settings, which are nearly always the objects that they were.
        own = reach.own_dict(owner)
        stored = [each for each in guards if each.probe is probes.attribute and each.key in own]
        plain = {each.key: own[each.key] for each in stored if _is_constant(own[each.key])}
        self._names, self._values = list(plain), list(plain.values())
        self._others = [g for g in guards if not (g.probe is probes.attribute and g.key in plain)]

    def change(self, met: _Met) -> _Change:
        owner = self._owner()
        if owner is None:  # The trace had made it, or else its holder has changed.
            return None
        stored = map(reach.own_dict(owner).get, self._names, itertools.repeat(self))
        guards = self._others if all(map(operator.is_, stored, self._values)) else self._guards
        change = _first_change(guards, owner, met) if guards else None
        if change is None or _starts_with_name(change):
            return change
        return f"{type(owner).__name__}{change}"


def _is_constant(value: object) -> bool:
    return all(map(probes.is_scalar, value if type(value) is tuple else [value]))


class Reads(NamedTuple):
    """All that one trace has read, with the values that it found."""

    #: Of what the step was given, which may be made anew for each call.
    given: Expected
    anchors: list[Anchor]
    #: The objects that the step refers to by name, in an order that those names decide.
    named: list[Identity]

    def first_change(self, given: object = None) -> str | None:
        """The name of a value that is not as it was, such as ``Class.name``."""
        met: _Met = {}
        change = self.given.change(given, met)
        if change is not None:
            return change if _starts_with_name(change) else "one of its arguments"
        for anchor in self.anchors:
            change = anchor.change(met)
            if change is not None:
                return change
        return None
