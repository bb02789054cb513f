"""Describe a step by its code and by the values that it would bake into a graph.

Two functions made from the same code with equal values get equal fingerprints, so a lambda that is
made anew on each call is traced once. A fingerprint follows closures, defaults, globals and the
attributes that the code names, through all of the user's own functions that it reaches.
"""

from __future__ import annotations

import dis
import enum
import functools
import types
import weakref
import zlib
from typing import Any, Dict, Hashable, Sequence, Tuple

import numpy as np

from tfcompat._backend.libraries import is_library
from tfcompat._backend.tf import tf

#: A token for each place that holds a value. The place is a path from the function.
Fingerprint = Dict[Tuple[Hashable, ...], Any]

_BY_VALUE = (type(None), bool, int, complex, str, bytes, range, enum.Enum, tf.DType)
_TRAINABLE = frozenset(("trainable", "trainable_variables", "trainable_weights"))
_ABSENT = object()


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


def fingerprint(function: Any, arguments: tuple[Any, Any], owners: Sequence[Any]) -> Fingerprint:
    """Of a function and its static args and kwargs. The ``owners`` count by their identity."""
    walk, names = _Walk(), names_in(function)
    walk.tokens.update({(index,): Identity(owner) for index, owner in enumerate(owners)})
    walk.visit(("func",), function, names)
    walk.visit(("args", 0), arguments if any(arguments) else None, names)
    return walk.tokens


def objects_in(tokens: Fingerprint) -> list[object]:
    """The objects that a step captures, in an order that the names in its code decide."""
    by_path = sorted(tokens.items(), key=lambda item: (len(item[0]), str(item[0])))
    return [token.target() for _, token in by_path if isinstance(token, Identity)]


class _Walk:
    def __init__(self) -> None:
        self.tokens: Fingerprint = {}
        self._seen: dict[tuple[int, frozenset[str]], tuple[tuple[Hashable, ...], Any]] = {}

    def visit(self, path: tuple[Hashable, ...], value: object, names: frozenset[str]) -> None:
        """``names`` are the attributes that the code around this value could read."""
        if isinstance(value, _BY_VALUE):
            self.tokens[path] = (type(value), value)
        elif isinstance(value, types.ModuleType) and is_library(value.__name__):
            self.tokens[path] = value.__name__
        elif isinstance(value, (float, np.generic)):
            self.tokens[path] = (type(value), repr(value))  # NaN equals itself here.
        elif isinstance(value, np.ndarray):
            self.tokens[path] = (value.dtype.str, value.shape, zlib.crc32(value.tobytes()))
        else:
            first, _ = self._seen.setdefault((id(value), names), (path, value))
            self.tokens[path] = self._token(path, value, names) if first == path else first

    def _token(self, path: tuple[Hashable, ...], value: Any, names: frozenset[str]) -> Hashable:
        """Visit what a value holds, and return what stands for the value itself."""
        if isinstance(value, (list, tuple)):
            self._visit_all(path, enumerate(value), names)
            return type(value), len(value)
        if isinstance(value, dict):
            self._visit_all(path, value.items(), names)
            return type(value), len(value)
        if isinstance(value, (set, frozenset)):
            return frozenset(value)
        if isinstance(value, functools.partial):
            held = {"func": value.func, "args": value.args, "keywords": value.keywords}
            self._visit_all(path, held.items(), names | names_in(value.func))
            return functools.partial
        if isinstance(value, types.MethodType):
            held = {"func": value.__func__, "self": value.__self__}
            self._visit_all(path, held.items(), names_in(value))
            return types.MethodType
        if isinstance(value, types.FunctionType) and not is_library(value.__module__):
            self._visit_all(path, _captured(value), names_in(value))
            return Identity(value.__code__)
        if hasattr(type(value), "python_function"):  # A tf.function, which we may trace in place.
            self.visit((*path, "python"), value.python_function, names)
        elif not _is_library_name(value):
            self._visit_attributes(path, value, names)
        return Identity(value)

    def _visit_all(self, path: tuple[Hashable, ...], items: Any, names: frozenset[str]) -> None:
        for key, item in items:
            self.visit((*path, key), item, names)

    def _visit_attributes(
        self, path: tuple[Hashable, ...], value: object, names: frozenset[str]
    ) -> None:
        names, methods = _reachable(value if isinstance(value, type) else type(value), names)
        own = getattr(value, "__dict__", {})
        if names & _TRAINABLE and isinstance(value, tf.keras.layers.Layer) and value.built:
            # Freezing a layer deep inside changes what the step trains.
            self.tokens[(*path, _TRAINABLE)] = tuple(map(id, value.trainable_weights))
        for name in sorted([name for name in names if name in own or name in methods]):
            found = own.get(name, methods.get(name, _ABSENT))
            if isinstance(found, types.MemberDescriptorType):  # A slot.
                found = getattr(value, name, _ABSENT)
            if found is not _ABSENT:
                self.visit((*path, name), _function_of(found), names)


def _is_library_name(value: object) -> bool:
    """Classes and functions of libraries hold no settings of the user's."""
    return isinstance(value, (type, types.FunctionType)) and is_library(value.__module__)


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


def _reachable(cls: type, names: frozenset[str]) -> tuple[frozenset[str], dict[str, Any]]:
    """The members of the user's class that the names lead to, and the names that those use."""
    classes = [each for each in reversed(cls.__mro__) if not is_library(each.__module__)]
    members = {name: member for each in classes for name, member in vars(each).items()}
    if not members:
        return names, {}
    todo = [name for name in (*names, "__call__", "call") if name in members]
    found: dict[str, Any] = {}
    while todo:
        name = todo.pop()
        if name not in found:
            found[name] = members[name]
            used = names_in(_function_of(members[name]))
            names = names | used | {name}
            todo.extend(each for each in used if each in members)
    return names, found


def _function_of(member: Any) -> Any:
    if isinstance(member, (staticmethod, classmethod)):
        return member.__func__
    return member.fget if isinstance(member, property) else member


def names_in(function: Any) -> frozenset[str]:
    """The globals and attributes that a function's code mentions."""
    function = getattr(function, "func", None) or getattr(function, "python_function", function)
    code = getattr(function, "__code__", None)
    return _names_in_code(code) if isinstance(code, types.CodeType) else frozenset()


def _nested(code: types.CodeType) -> list[types.CodeType]:
    inner = (const for const in code.co_consts if isinstance(const, types.CodeType))
    return [code, *(each for const in inner for each in _nested(const))]


@functools.lru_cache(maxsize=4096)
def _names_in_code(code: types.CodeType) -> frozenset[str]:
    return frozenset(name for each in _nested(code) for name in each.co_names)


@functools.lru_cache(maxsize=4096)
def _globals_in(code: types.CodeType) -> tuple[str, ...]:
    instructions = (step for each in _nested(code) for step in dis.get_instructions(each))
    return tuple(sorted({step.argval for step in instructions if step.opname == "LOAD_GLOBAL"}))
