"""The one walk through the user's objects: what a value holds, and all that it leads to.

Loaders are searched with it for random generators and for what a callback could change, and a
step's settings for what a graph has baked in. It runs none of the user's code.
"""

from __future__ import annotations

import collections
import contextlib
import contextvars
import datetime
import decimal
import dis
import enum
import functools
import gc
import inspect
import io
import logging
import pathlib
import random
import sys
import threading
import types
import weakref
from typing import AbstractSet, Any, Callable, Container, Iterator, Sequence, Tuple

import numpy as np

from tfcompat._model_state import keras_settings
from tfcompat._platform.libraries import Origin, is_library, origin_of, origin_of_code
from tfcompat._platform.tf import tf

#: These never change, and count by their values.
SCALARS = (
    *(type(None), int, float, str, bytes, range, slice, type(...), enum.Enum, complex),
    *(np.generic, np.dtype, tf.DType, pathlib.PurePath, decimal.Decimal),
    *(datetime.date, datetime.time, datetime.timedelta),
)
MAPPINGS = (dict, types.MappingProxyType)
COLLECTIONS = (*MAPPINGS, list, tuple, set, frozenset, collections.deque)
#: What is inside these belongs to the running program, and not to whoever holds them.
_CLOSED = (
    *(types.ModuleType, types.CodeType, types.FrameType, types.TracebackType, weakref.ref),
    *(logging.Filterer, io.IOBase, threading.Thread),
)
#: What a callable is made of, if it is no function.
_WRAPPERS = {
    types.MethodType: ("__self__", "__func__"),
    types.BuiltinFunctionType: ("__self__",),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    property: ("fget",),
    functools.partial: ("func", "args", "keywords"),
}
#: Python's own objects may be asked what they hold. Other extensions would give their innards.
_IN_C = ("builtins", "itertools", "_queue")
_Cached = type(functools.lru_cache()(len))
_NO_LIBRARY = (Origin.OWN, Origin.INSTALLED)
_NUMPYS = {"RandomState", "Generator", "BitGenerator", "SeedSequence"}
#: A collection with more items than this is likely to be data.
_LARGE = 1_000

#: The names of an object's parts, and the parts.
Held = Tuple[Sequence[Any], Sequence[Any]]


def by_class(test: Callable[[type], bool]) -> Callable[[object], bool]:
    """Tests many objects, by testing each of their classes once."""
    known: dict[type, bool] = {}

    def passes(value: object) -> bool:
        cls = type(value)
        return known[cls] if cls in known else known.setdefault(cls, test(cls))

    return passes


def is_generator_class(cls: type) -> bool:
    """Whether its objects are random generators whose state can be set."""
    if issubclass(cls, random.Random):
        return not issubclass(cls, random.SystemRandom)
    return any(
        base.__name__ in _NUMPYS and str(base.__module__).startswith(("numpy.", "mtrand"))
        for base in cls.__mro__
    )


def held(value: Any) -> Held:
    """What a value holds by itself: items, attributes, or what a function has captured."""
    cls = type(value)
    if cls is list or cls is tuple:
        return range(len(value)), list(value)
    if cls is dict:
        return list(value), list(value.values())
    if issubclass(cls, np.ndarray) and value.dtype.hasobject:
        return range(value.size), value.ravel().tolist()
    pairs = list(_held(keras_settings.unwrapped(value)))
    return [name for name, _ in pairs], [part for _, part in pairs]


def _held(value: Any) -> Iterator[tuple[Any, Any]]:
    cls = type(value)
    if issubclass(cls, _CLOSED) or is_generator_class(cls):
        return
    if cls in _WRAPPERS:
        yield from ((name, getattr(value, name)) for name in _WRAPPERS[cls])
    elif cls is types.FunctionType:
        yield from _captured_by(value)
    elif cls is types.GeneratorType:
        yield from inspect.getgeneratorlocals(value).items()
    elif cls is contextvars.ContextVar:
        yield "get()", value.get(None)
    elif issubclass(cls, type):
        yield from _members(value)
    elif issubclass(cls, COLLECTIONS):
        base: Any = next(
            b for b in cls.__mro__ if is_library(b.__module__) and "__iter__" in vars(b)
        )
        is_mapping = issubclass(cls, MAPPINGS)
        yield from base.items(value) if is_mapping else enumerate(base.__iter__(value))
        yield from attributes(value).items() if not is_library(cls.__module__) else ()
    elif origin_of(cls.__module__) is Origin.FRAMEWORK:
        own = attributes(value)
        yield from ((name, own[name]) for name in keras_settings.open_names(value))
    else:
        yield from attributes(value).items()
        yield from _kept_in_c(value)


def attributes(value: object) -> dict[str, Any]:
    """What is stored on an object, in its ``__dict__`` and in its slots."""
    found = dict(own_dict(value))
    for cls in type(value).__mro__:
        for name, member in vars(cls).items() if "__slots__" in vars(cls) else ():
            if type(member) is types.MemberDescriptorType:
                with contextlib.suppress(AttributeError):
                    found[name] = member.__get__(value)
    return found


def own_dict(value: Any) -> dict[str, Any]:
    """An object's ``__dict__``, whatever its class does with reads. A made-up one is none."""
    if issubclass(type(value), threading.local):
        return threading.local.__getattribute__(value, "__dict__")
    for cls in type(value).__mro__:
        found: Any = cls.__dict__.get("__dict__")
        if type(found) in (types.GetSetDescriptorType, types.MemberDescriptorType):
            try:
                return found.__get__(value)
            except AttributeError:  # It is a proxy for an object without one.
                break
    return {}


def _kept_in_c(value: object) -> Iterator[tuple[int, Any]]:
    """What an iterator, a cache or the like holds, which only the garbage collector is told."""
    if type(value).__module__ in _IN_C or type(value) is _Cached:
        parts = (each for each in gc.get_referents(value) if each is not own_dict(value))
        yield from enumerate(each for each in parts if not issubclass(type(each), type))


def _captured_by(function: Any) -> Iterator[tuple[str, Any]]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        with contextlib.suppress(ValueError):  # It has no value yet.
            yield name, cell.cell_contents
    yield "__defaults__", function.__defaults__
    yield "__kwdefaults__", function.__kwdefaults__
    yield from vars(function).items()


def _members(cls: type) -> Iterator[tuple[str, Any]]:
    for base in cls.__mro__:
        for name, member in list(vars(base).items()) if not is_library(base.__module__) else ():
            is_pythons = name.startswith(("__", "_abc_")) and type(member) is not types.FunctionType
            if not is_pythons:
                yield f"{base.__name__}.{name}", member


def instructions_in(code: types.CodeType) -> Iterator[dis.Instruction]:
    """Those of the code, and of the functions that it defines."""
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from instructions_in(constant)


@functools.lru_cache(maxsize=4096)
def names_in(code: types.CodeType, *opnames: str) -> tuple[str, ...]:
    """The names that these instructions use; without any, those of all globals and attributes."""
    found = (
        each.argval
        for each in instructions_in(code)
        if (each.opname in opnames if opnames else each.opcode in dis.hasname)
    )
    return tuple(sorted(set(found)))


def code_of(value: object) -> tuple[types.CodeType, dict[str, Any]] | None:
    """The code and the globals of a function or a running generator, but not of a library's."""
    if type(value) is types.FunctionType:
        code, namespace = value.__code__, value.__globals__
    elif type(value) is types.GeneratorType and value.gi_frame is not None:
        code, namespace = value.gi_code, value.gi_frame.f_globals
    else:
        return None
    return (code, namespace) if origin_of_code(namespace) in _NO_LIBRARY else None


def _named_by(code: types.CodeType, namespace: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    names, variables = names_in(code), names_in(code, "LOAD_GLOBAL", "LOAD_NAME", "STORE_GLOBAL")
    for name in variables:
        value = namespace.get(name)
        if type(value) is types.ModuleType and not is_library(value.__name__):
            yield from ((f"{name}.{each}", vars(value).get(each)) for each in names)
        yield name, value
    if "globals" in variables or "eval" in variables:
        yield "globals()", namespace
    package = str(namespace.get("__package__") or "").split(".")
    for name in names_in(code, "IMPORT_NAME"):  # It may be relative to any of these packages.
        for depth in range(len(package) + 1):
            yield name, sys.modules.get(".".join([*package[:depth], name]).strip("."))


class Walk:
    """Yields what is in attributes, collections, closures and the globals that the code names.

    Each object other than a scalar comes once, with a way to it. The order is breadth first, but
    what is likely to be data or a library's own comes after all the rest. Checkpoints know a
    generator by its way, so this order is a part of their format.
    """

    def __init__(
        self, root: object, skipped: Container[int] = (), marked: AbstractSet[Any] = frozenset()
    ) -> None:
        """Both sets hold ``id``s: of what is not entered, and of records that are to be yielded."""
        self._root, self._skipped, self._marked = root, skipped, marked
        self._home = str(type(root).__module__).partition(".")[0]
        self._seen = {id(root): root}
        #: The ``id`` of all within large collections. Plain records and arrays are not yielded.
        self.records: set[int] = set()

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        is_scalar = by_class(lambda cls: issubclass(cls, SCALARS))
        near = collections.deque([("self", self._root)])
        far: collections.deque[tuple[str, Any]] = collections.deque()
        while near or far:
            path, value = (near or far).popleft()
            for name, part in self._links(value):
                if not (is_scalar(part) or id(part) in self._seen):
                    self._seen[id(part)] = part
                    found = f"{path}.{name}", part
                    yield found
                    if id(part) not in self._skipped:
                        (near if self._is_near(part) else far).append(found)

    def _is_near(self, value: object) -> bool:
        cls = type(value)
        if issubclass(cls, (dict, list, tuple)):
            return not _is_large(value)
        if cls is types.FunctionType or issubclass(cls, type):
            return not self._is_foreign(value.__module__)
        is_plain = cls in _WRAPPERS or cls in (types.GeneratorType, types.SimpleNamespace)
        return is_plain or not is_library(cls.__module__)

    def _is_foreign(self, module: object) -> bool:
        return origin_of(module) is Origin.INSTALLED and str(module).split(".")[0] != self._home

    def _links(self, value: Any) -> Iterator[tuple[Any, Any]]:
        cls, code = type(value), code_of(value)
        if issubclass(cls, types.ModuleType):
            yield from self._of_module(own_dict(value))
        elif issubclass(cls, type) and self._is_foreign(value.__module__):
            yield from _generators_among(zip(*held(value)))
            yield "__module__", sys.modules.get(value.__module__)
        elif _is_large(value):
            yield from enumerate(self._within_data(value))
        elif issubclass(cls, weakref.ref):
            yield "()", weakref.ref.__call__(value)
        else:
            yield from zip(*held(value))
        if code and self._is_foreign(code[1].get("__name__")):
            yield from self._of_module(code[1])
        elif code:
            yield from _named_by(*code)
        elif not is_library(cls.__module__):
            yield "__class__", cls

    def _within_data(self, data: object) -> Iterator[Any]:
        """A level at a time, which is many times faster than an object at a time."""
        parts = held(data)[1]
        while parts:
            kinds = {cls for cls in set(map(type, parts)) if not issubclass(cls, SCALARS)}
            new = {id(each): each for each in parts if type(each) in kinds}
            for key in (new.keys() & self.records) | (new.keys() & self._seen.keys()):
                del new[key]
            self.records.update(new)
            yield from (new[key] for key in new.keys() & self._marked)
            plain = set(filter(_is_record_class, kinds))
            for part in (each for each in new.values() if type(each) not in plain):
                is_array = type(part) is np.ndarray and not part.dtype.hasobject
                yield part.base if is_array else part
            yield from sorted(plain, key=str)
            parts = gc.get_referents(*(each for each in new.values() if type(each) in plain))

    def _of_module(self, namespace: dict[str, Any]) -> Iterator[tuple[str, Any]]:
        """The code of a package such as pandas would lead to all the rest of it."""
        named = [pair for pair in list(namespace.items()) if not str(pair[0]).startswith("__")]
        if self._is_foreign(namespace.get("__name__")):
            yield from _generators_among(iter(named))
        elif origin_of_code(namespace) in _NO_LIBRARY:
            yield from named


def _generators_among(named: Iterator[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    return ((name, value) for name, value in named if is_generator_class(type(value)))


def _is_record_class(cls: type) -> bool:
    """Whether the garbage collector knows all that its objects hold, and they hold no code."""
    plain = (dict, list, tuple, object, collections.OrderedDict, types.SimpleNamespace)
    others = [base for base in cls.__mro__ if base not in plain]
    is_in_c = any(type(vars(base).get("__new__")) is types.BuiltinFunctionType for base in others)
    return not (is_in_c or any(is_library(base.__module__) for base in others))


def _is_large(value: Any) -> bool:
    """Whether this is a collection that takes long to go through."""
    if issubclass(type(value), np.ndarray):
        return bool(value.dtype.hasobject and value.size > _LARGE)
    base: Any = next((each for each in COLLECTIONS if issubclass(type(value), each)), None)
    return base is not None and base.__len__(value) > _LARGE


class Search:
    """Looks again and again for one kind of thing among all that an object leads to."""

    def __init__(self, root: object) -> None:
        self.root = root
        #: By ``id``, the large collections that led to nothing, each with its length then.
        self._barren: dict[int, tuple[Any, int]] = {}

    def find(
        self, wanted: Callable[[Any], bool], marked: AbstractSet[Any] = frozenset()
    ) -> dict[str, Any]:
        """By their ways. A data set that held none is gone through again if its length changes."""
        barren = {key: it for key, it in self._barren.items() if len(it[0]) == it[1]}
        found, large = {}, {}
        for path, value in Walk(self.root, barren, marked):
            if wanted(value):
                found[path] = value
            elif _is_large(value):
                large[f"{path}."] = value
        self._barren = {
            id(value): (value, len(value))
            for start, value in large.items()
            if not any(path.startswith(start) for path in found)
        }
        return found
