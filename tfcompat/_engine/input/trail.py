"""Follow the random generators that a loader can reach, so that a later run can retrace them."""

from __future__ import annotations

import collections
import contextlib
import functools
import random
import sys
import types
from typing import Any, Dict, Iterator

import numpy as np

from tfcompat._backend.libraries import is_library

#: The search for generators ends after so many objects, and takes larger collections for data.
_OBJECTS, _ITEMS = 20_000, 1_000

#: Each generator's state, by the way to it.
States = Dict[str, Any]


class Trail:
    """The states that the generators had at the moments that a resumed run goes through again."""

    def __init__(self, loader: object) -> None:
        self._loader = loader
        self._generators = _search(loader)
        #: Before each of the loader's events that drew, and before its latest batch.
        self._events: dict[str, States] = {}
        self._batch: dict[str, States] = {}
        self._to_retrace: dict[str, States] = {}

    @contextlib.contextmanager
    def at(self, moment: str, is_event: bool) -> Iterator[None]:
        """Around each call of the loader."""
        self._set(self._to_retrace.pop(moment, {}))
        before = self._states()
        yield
        if not is_event:
            self._batch = {moment: before}
            return
        self._generators = _search(self._loader)  # It may have made new ones.
        if _plain(before) != _plain(self._states()):
            self._events[moment] = before

    def described(self) -> dict[str, Any]:
        """In a form that JSON takes."""
        return _plain({"moments": {**self._events, **self._batch}, "now": self._states()})

    @contextlib.contextmanager
    def retracing(self, described: dict[str, Any]) -> Iterator[None]:
        """Inside, calls start from the described states. After it, the generators are as then."""
        self._to_retrace = dict(described["moments"])
        yield
        self._to_retrace = {}
        self._set(described["now"])

    def _states(self) -> States:
        return {path: _state_of(each) for path, each in self._generators.items()}

    def _set(self, states: States) -> None:
        for path in states.keys() & self._generators.keys():
            _set_state(self._generators[path], states[path])


def _state_of(generator: Any) -> Any:
    if isinstance(generator, random.Random):
        return generator.getstate()
    if isinstance(generator, np.random.RandomState):
        is_modern = hasattr(np.random, "Generator")
        return generator.get_state(legacy=False) if is_modern else generator.get_state()
    return generator.bit_generator.state


def _set_state(generator: Any, state: Any) -> None:
    if isinstance(generator, random.Random):
        generator.setstate((state[0], tuple(state[1]), state[2]))
    elif not isinstance(generator, np.random.RandomState):
        generator.bit_generator.state = state
    elif isinstance(state, dict) and state["bit_generator"] == "MT19937":  # Any NumPy takes this.
        words, position = state["state"]["key"], state["state"]["pos"]
        generator.set_state(("MT19937", words, position, state["has_gauss"], state["gauss"]))
    else:
        generator.set_state(state if isinstance(state, dict) else tuple(state))


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, (list, tuple)):
        return list(map(_plain, value))
    return value.tolist() if isinstance(value, (np.ndarray, np.generic)) else value


def _kind_of_generator(value: object) -> str | None:
    cls = type(value)
    if issubclass(cls, random.Random) and not issubclass(cls, random.SystemRandom):
        return "Random"
    if issubclass(cls, np.random.RandomState):
        return "RandomState"
    if issubclass(cls, getattr(np.random, "Generator", ())):
        return type(value.bit_generator).__name__  # type: ignore[attr-defined]
    return None


def _search(loader: object) -> dict[str, Any]:
    """The generators in attributes, collections, closures and the globals that its code names."""
    found, seen = {}, {id(loader): loader}
    home = type(loader).__module__.partition(".")[0]
    queue = collections.deque([("self", loader)])
    while queue and len(seen) < _OBJECTS:
        path, value = queue.popleft()
        if _is_foreign_code(value, home):
            continue
        for name, part in _parts(value):
            if id(part) in seen or type(part) in (str, bytes, int, float, np.ndarray):
                continue
            seen[id(part)] = part
            kind = _kind_of_generator(part)
            if kind:
                found[f"{path}.{name} ({kind})"] = part
            else:
                queue.append((f"{path}.{name}", part))
    return found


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
    elif cls in (types.MethodType, staticmethod, classmethod, property, functools.partial):
        names = ("__self__", "__func__", "fget", "func", "args", "keywords")
        yield from ((name, getattr(value, name, None)) for name in names)
    elif _kind_of_generator(getattr(value, "__self__", None) if callable(value) else None):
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
    names = [] if is_library(function.__module__) else sorted(set(_names_in(function.__code__)))
    for name in names:
        value = function.__globals__.get(name)
        if type(value) is not types.ModuleType:
            yield name, value
        elif not is_library(value.__name__):
            yield from ((f"{name}.{each}", vars(value).get(each)) for each in names)


def _names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names_in(constant)
