"""Describe a value by what a graph could bake in of it.

Numbers, strings, arrays and containers count by their contents, and functions by their code and
what they capture, so that a lambda that is made anew on each call stays the same. Any other object
counts by its identity, and ``reads`` watches its attributes.
"""

from __future__ import annotations

import collections
import dis
import enum
import functools
import sys
import types
import weakref
import zlib
from typing import Any, Callable, Dict, Hashable, Iterable, Tuple

import numpy as np

from tfcompat._backend.libraries import is_library
from tfcompat._backend.tf import tf

Path = Tuple[Hashable, ...]
#: A token for each place that holds a value.
Fingerprint = Dict[Path, Any]
#: These never change, so the same object needs no second look.
IMMUTABLE = (
    type(None),
    bool,
    int,
    float,
    complex,
    str,
    bytes,
    range,
    enum.Enum,
    np.generic,
    tf.DType,
)


class Identity:
    """Stands for one object, without keeping it alive if that can be helped."""

    __slots__ = ("_id", "target")

    def __init__(self, value: Any) -> None:
        self._id = id(value)
        try:
            self.target: Any = weakref.ref(value)
        except TypeError:
            self.target = lambda: value

    def __eq__(self, other: object) -> bool:
        target = self.target()
        return isinstance(other, Identity) and target is not None and target is other.target()

    def __hash__(self) -> int:
        return self._id


def fingerprint(
    value: object, path: Path = (), found: Callable[[Path, Any], None] | None = None
) -> Fingerprint:
    """The value's tokens. ``found`` gets each object that counts by its identity."""
    walk = _Walk(found)
    walk.visit(path, value)
    return walk.tokens


def unchanged_part(before: Fingerprint, after: Fingerprint) -> Fingerprint:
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


class _Walk:
    def __init__(self, found: Callable[[Path, Any], None] | None) -> None:
        self.tokens: Fingerprint = {}
        self._found = found
        self._seen: dict[int, tuple[Path, object]] = {}

    def visit(self, path: Path, value: Any) -> None:
        kind = type(value)
        if issubclass(kind, IMMUTABLE):
            is_float = issubclass(kind, (float, np.generic))  # NaN equals itself here.
            self.tokens[path] = (kind, repr(value) if is_float else value)
        elif issubclass(kind, types.ModuleType) and is_library(value.__name__):
            self.tokens[path] = value.__name__
        elif issubclass(kind, np.ndarray):
            self.tokens[path] = (value.dtype.str, value.shape, zlib.crc32(value.tobytes()))
        else:
            first, _ = self._seen.setdefault(id(value), (path, value))
            self.tokens[path] = self._token(path, value) if first == path else first

    def _token(self, path: Path, value: Any) -> Hashable:
        """Visit what a value holds, and return what stands for the value itself."""
        if isinstance(value, (list, tuple, collections.deque)):
            self._visit_all(path, enumerate(value))
            return type(value), len(value)
        if isinstance(value, (dict, types.SimpleNamespace, types.MappingProxyType)):
            items = vars(value) if isinstance(value, types.SimpleNamespace) else value
            self._visit_all(path, items.items())
            return type(value).__name__, len(items)
        if isinstance(value, (set, frozenset)):
            return frozenset(value)
        if isinstance(value, functools.partial):
            self._visit_all(
                path, (("func", value.func), ("args", value.args), ("keywords", value.keywords))
            )
            return functools.partial
        if isinstance(value, types.MethodType):
            self._visit_all(path, (("func", value.__func__), ("self", value.__self__)))
            return types.MethodType
        if isinstance(value, types.FunctionType):
            if is_library(value.__module__):
                return Identity(value)
            self._visit_all(path, _captured(value))
            return Identity(value.__code__)
        if hasattr(type(value), "python_function"):  # A tf.function, which we trace in place.
            self.visit((*path, "python"), value.python_function)
        elif isinstance(value, type):
            self._visit_all(path, _class_settings(value))
        elif self._found is not None:
            self._found(path, value)
        return Identity(value)

    def _visit_all(self, path: Path, items: Iterable[tuple[Hashable, Any]]) -> None:
        for key, item in list(items):
            self.visit((*path, key), item)


def members_of(cls: type) -> dict[str, Any]:
    """What the user's classes among its bases define. Methods and properties are functions."""
    classes = [each for each in reversed(cls.__mro__) if not is_library(each.__module__)]
    return {name: function_of(member) for each in classes for name, member in vars(each).items()}


def function_of(member: object) -> Any:
    """The function behind a static method, a class method or a property."""
    if isinstance(member, (staticmethod, classmethod)):
        return member.__func__
    return member.fget if isinstance(member, property) else member


def _class_settings(cls: type) -> list[tuple[str, Any]]:
    """Reads of a class cannot be seen, so all of it counts; of an installed one, not its code."""
    if is_library(cls.__module__):
        return []
    members = {
        name: member
        for name, member in members_of(cls).items()
        if not name.startswith(("__", "_abc_"))
    }
    if "-packages" in (getattr(sys.modules.get(cls.__module__), "__file__", None) or ""):
        return [(name, member) for name, member in members.items() if isinstance(member, IMMUTABLE)]
    return list(members.items())


def _captured(function: types.FunctionType) -> list[tuple[Hashable, Any]]:
    held: list[tuple[Hashable, Any]] = [(0, function.__defaults__), (1, function.__kwdefaults__)]
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        try:
            held.append((name, cell.cell_contents))
        except ValueError:  # Not assigned yet.
            continue
    scope = function.__globals__
    return held + [
        ((name,), scope[name]) for name in _globals_in(function.__code__) if name in scope
    ]


def _nested(code: types.CodeType) -> list[types.CodeType]:
    inner = (const for const in code.co_consts if isinstance(const, types.CodeType))
    return [code, *(each for const in inner for each in _nested(const))]


@functools.lru_cache(maxsize=4096)
def _globals_in(code: types.CodeType) -> tuple[str, ...]:
    instructions = (step for each in _nested(code) for step in dis.get_instructions(each))
    return tuple(sorted({step.argval for step in instructions if step.opname == "LOAD_GLOBAL"}))
