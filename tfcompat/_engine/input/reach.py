"""Find the objects that a loader or a callback can reach."""

from __future__ import annotations

import collections
import contextlib
import functools
import inspect
import random
import sys
import types
from typing import Any, Iterator

import numpy as np

from tfcompat._backend.libraries import is_library

#: The search ends after so many objects, and takes larger collections for data.
_OBJECTS, _ITEMS = 20_000, 1_000


def kind_of_generator(value: object) -> str | None:
    """The name of a random generator's algorithm or class; ``None`` for anything else."""
    cls = type(value)
    if issubclass(cls, random.Random) and not issubclass(cls, random.SystemRandom):
        return "Random"
    if issubclass(cls, np.random.RandomState):
        return "RandomState"
    if issubclass(cls, getattr(np.random, "Generator", ())):
        return type(value.bit_generator).__name__  # type: ignore[attr-defined]
    return None


def reachable(root: object) -> Iterator[tuple[str, Any]]:
    """What is in attributes, collections, closures and the globals that the code names.

    Each object comes once, with the shortest way to it.
    """
    seen = {id(root): root}
    home = type(root).__module__.partition(".")[0]
    queue = collections.deque([("self", root)])
    while queue and len(seen) < _OBJECTS:
        path, value = queue.popleft()
        if _is_foreign_code(value, home):
            continue
        for name, part in _parts(value):
            if id(part) in seen or type(part) in (str, bytes, int, float, np.ndarray):
                continue
            seen[id(part)] = part
            yield f"{path}.{name}", part
            if not kind_of_generator(part):
                queue.append((f"{path}.{name}", part))


def _is_foreign_code(value: object, home: str) -> bool:
    """The classes and functions of a package such as pandas lead to all the rest of it."""
    if not issubclass(type(value), (type, types.FunctionType)):
        return False
    package = str(value.__module__).partition(".")[0]
    return package != home and "-packages" in str(getattr(sys.modules.get(package), "__file__", ""))


def _parts(value: Any) -> Iterator[tuple[object, Any]]:
    cls = type(value)
    if issubclass(cls, (dict, list, tuple)):
        if len(value) <= _ITEMS:
            yield from list(value.items() if isinstance(value, dict) else enumerate(value))
    elif cls is types.FunctionType:
        yield from _used_by(value)
    elif cls is types.GeneratorType and value.gi_frame is not None:
        yield from inspect.getgeneratorlocals(value).items()
        yield from _named_by(value.gi_code, value.gi_frame.f_globals)
    elif cls in (types.MethodType, staticmethod, classmethod, property, functools.partial):
        names = ("__self__", "__func__", "fget", "func", "args", "keywords")
        yield from ((name, getattr(value, name, None)) for name in names)
    elif kind_of_generator(getattr(value, "__self__", None) if callable(value) else None):
        yield "__self__", value.__self__
    elif issubclass(cls, type):
        for base in value.__mro__:
            if not is_library(base.__module__):
                yield from ((f"{base.__name__}.{k}", v) for k, v in list(vars(base).items()))
    elif cls is types.SimpleNamespace or not is_library(cls.__module__):
        yield from list(getattr(value, "__dict__", {}).items())
        slots = (k for k, v in vars(cls).items() if isinstance(v, types.MemberDescriptorType))
        yield from ((name, getattr(value, name, None)) for name in slots if name != "__dict__")
        yield "__class__", cls


def _used_by(function: Any) -> Iterator[tuple[object, Any]]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        with contextlib.suppress(ValueError):  # It has no value yet.
            yield name, cell.cell_contents
    yield "__defaults__", function.__defaults__
    yield "__kwdefaults__", function.__kwdefaults__
    if not is_library(function.__module__):
        yield from _named_by(function.__code__, function.__globals__)


def _named_by(code: types.CodeType, namespace: dict[str, Any]) -> Iterator[tuple[object, Any]]:
    names = sorted(set(_names_in(code)))
    for name in names:
        value = namespace.get(name)
        if type(value) is not types.ModuleType:
            yield name, value
        elif not is_library(value.__name__):
            yield from ((f"{name}.{each}", vars(value).get(each)) for each in names)


def _names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names_in(constant)
