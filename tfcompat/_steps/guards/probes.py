"""The ways to look at an object. Each takes the object and a key, and can be repeated later."""

from __future__ import annotations

import enum
import types
import zlib
from typing import Any, Callable, List, NamedTuple

import numpy as np

from tfcompat._model_state import reach
from tfcompat._platform.libraries import Origin, origin_of

Probe = Callable[[Any, Any], Any]


class Outcome(enum.Enum):
    """What a probe gives in the place of a value."""

    ABSENT = enum.auto()


ABSENT = Outcome.ABSENT


class Parts(List[Any]):
    """Several values that one probe gives."""


class Lookup(NamedTuple):
    """A call that only looks something up, in an object whose code is not watched."""

    function: Callable[..., Any]
    args: tuple[Any, ...] = ()
    kwargs: tuple[tuple[str, Any], ...] = ()


def is_scalar(value: object) -> bool:
    """Whether this counts by its value."""
    return issubclass(type(value), reach.SCALARS)


def same(one: Any, other: Any) -> bool:
    """Whether two results of a probe are the same objects, or scalars that a graph cannot tell."""
    if one is other or type(one) is not type(other):
        return one is other
    if type(one) is Parts:
        return len(one) == len(other) and all(map(same, one, other))
    if isinstance(one, (float, complex, np.inexact)):  # NaN equals itself here.
        return repr(one) == repr(other)
    return is_scalar(one) and bool(one == other)


def member(cls: type, name: str) -> Any:
    """What a class defines or inherits under a name."""
    for base in cls.__mro__:
        if name in base.__dict__:
            return base.__dict__[name]
    return ABSENT


def attribute(owner: Any, name: str) -> Any:
    """What is stored behind an attribute. A property or a method is not run or bound."""
    cls, own = type(owner), reach.own_dict(owner)
    if name in own and not issubclass(cls, type):
        return own[name]
    for base in (*owner.__mro__, *cls.__mro__) if issubclass(cls, type) else cls.__mro__:
        if name in base.__dict__:
            found = base.__dict__[name]
            if type(found) is types.MemberDescriptorType and base in cls.__mro__:
                return looked_up(owner, Lookup(found.__get__))
            is_code = hasattr(type(found), "__get__")
            is_frameworks = is_code and origin_of(base.__module__) is Origin.FRAMEWORK
            return ABSENT if is_frameworks else found  # Our own patches come and go there.
    return ABSENT


def item(owner: Any, key: Any) -> Any:
    """A dict's item. None is made for a key that is missing."""
    return dict.get(owner, key, ABSENT)


def looked_up(owner: object, lookup: Lookup) -> Any:
    """The result of a call, or ``ABSENT`` if it raises."""
    try:
        return lookup.function(owner, *lookup.args, **dict(lookup.kwargs))
    except Exception:
        return ABSENT


def keys(owner: object, _: None) -> Parts:
    """What iterating over a dict gives."""
    return Parts(reach.held(owner)[0])


def contents(owner: object, _: None) -> Parts:
    """All that an object holds by itself, with the names."""
    names, parts = reach.held(owner)
    return Parts(parts if isinstance(names, range) else [*names, *parts])


def numbers(owner: object, _: None) -> Parts:
    """The values of an array, or of a table with its labels. Plain numbers give a checksum."""
    found = Parts()
    labels = getattr(owner, "axes", ()) if member(type(owner), "axes") is not ABSENT else ()
    for each in (owner, *labels, *([np.ma.getmask(owner)] if np.ma.isMA(owner) else [])):
        array = looked_up(each, Lookup(np.asarray))
        if array is ABSENT:
            return contents(owner, None)
        found.append(f"{array.dtype} {array.shape}")
        if array.dtype.hasobject:
            found += array.ravel().tolist()
        else:
            found.append(zlib.crc32(np.ascontiguousarray(array).reshape(-1).view("uint8").data))
    return found


def cell_value(cell: Any, _: None) -> Any:
    """The value of a variable that functions have captured."""
    try:
        return cell.cell_contents
    except ValueError:
        return ABSENT


def captured(function: Any, index: int) -> Any:
    """The same, by way of one of those functions."""
    return cell_value(function.__closure__[index], None)


def captures_as(function: Any, other: tuple[int, Any]) -> bool:
    """Whether a function, whenever it runs, finds the same in a variable as is in another cell."""
    index, cell = other
    return function.__closure__[index] is cell or same(
        captured(function, index), cell_value(cell, None)
    )


def identity(owner: object, _: object) -> int:
    """For a collection that counts as the object that it is, and not by what it holds."""
    return id(owner)
