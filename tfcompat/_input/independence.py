"""Decide whether a loader gives the same batches if it runs before the last step has ended."""

from __future__ import annotations

import functools
import logging
import re
import types
from typing import Any, Hashable, Iterator, Sequence

import numpy as np

from tfcompat._input import generators
from tfcompat._model_state import keras_settings, reach
from tfcompat._platform.libraries import is_library

#: State of the whole process, by the names through which code gets at it.
_OF_THE_PROCESS = {
    **dict.fromkeys(("environ", "environb", "getenv", "putenv"), "the environment"),
    "random": "the global generators",
}
_UNCHANGING = (
    *(tuple, frozenset, types.MethodType, types.BuiltinFunctionType, functools.partial),
    *(staticmethod, classmethod, property, np.ufunc, logging.Filterer, re.Pattern),
)


def is_independent(loader: reach.Search, callbacks: Sequence[object]) -> bool:
    """Whether the loader reaches no weights, and nothing that a batch's callback could change."""
    theirs = reach.Walk(list(callbacks))
    changeable = {place for _, each in theirs for place in _places(each, writing=True)}
    changeable.update(theirs.records)
    is_trained = reach.by_class(keras_settings.is_trained)

    def is_at_risk(value: object) -> bool:
        if is_trained(value):
            return True
        return bool(changeable) and not changeable.isdisjoint(_places(value, writing=False))

    return not (is_at_risk(loader.root) or loader.find(is_at_risk, changeable))


def _places(value: Any, writing: bool) -> Iterator[Hashable]:
    """The state that is in a value, or that its code could write or read."""
    cls, code = type(value), reach.code_of(value)
    if code:
        yield from _variables(*code, writing)
    if issubclass(cls, (np.ndarray, memoryview)):
        yield _memory_of(value)
    elif any(value is each for each in generators.global_ones()):
        yield _OF_THE_PROCESS["random"]
    elif issubclass(cls, types.ModuleType):
        namespace = reach.own_dict(value)
        yield from [] if is_library(namespace.get("__name__")) else [id(namespace)]
        yield from ((id(namespace), name) for name in namespace if writing)
    elif issubclass(cls, type):
        yield from (id(base) for base in value.__mro__ if not is_library(base.__module__))
    elif cls is dict and writing and "__builtins__" in value:  # It has come from globals().
        yield from ((id(value), name) for name in value)
    elif not issubclass(cls, _UNCHANGING) and (cls is not types.FunctionType or vars(value)):
        yield id(value)


def _variables(
    code: types.CodeType, namespace: dict[str, Any], writing: bool
) -> Iterator[Hashable]:
    yield from (_OF_THE_PROCESS[name] for name in reach.names_in(code) if name in _OF_THE_PROCESS)
    used = ("STORE_GLOBAL", "DELETE_GLOBAL") if writing else ("LOAD_GLOBAL", "LOAD_NAME")
    for name in reach.names_in(code, *used):
        yield id(namespace), name
        yield from [id(namespace)] * writing  # The loader may come by the module.
    # A running generator does not show its cells, so they go by their names.
    names = reach.names_in(code, "STORE_DEREF", "DELETE_DEREF") if writing else code.co_freevars
    yield from (("cell", id(namespace), name) for name in names if name in code.co_freevars)


def _memory_of(view: object) -> Hashable:
    """The same for all views of one array, and for all maps of one file."""
    while not isinstance(view, np.memmap) or view.filename is None:
        owner = view.obj if isinstance(view, memoryview) else getattr(view, "base", None)
        if owner is None:
            return id(view)
        view = owner
    return str(view.filename)
