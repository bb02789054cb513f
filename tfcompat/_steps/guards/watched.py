"""Decide whose code is followed instruction by instruction."""

from __future__ import annotations

import functools
import types
from typing import Any

from tfcompat._platform.libraries import Origin, origin_of, origin_of_code


class Watched:
    """The user's own code, and the installed modules that build on TensorFlow, such as layers.

    Other code is taken to read all that it is given, or is asked again for what it looked up.
    """

    def __init__(self) -> None:
        #: By ``id``, each module's globals with the answer, which must not change within a trace.
        self._known: dict[int, tuple[object, bool]] = {}

    def namespace(self, names: dict[str, Any]) -> bool:
        """Whether the code with these globals is."""
        if id(names) not in self._known:
            origin = origin_of_code(names)
            is_built_on = origin is Origin.INSTALLED and any(
                map(_is_tensorflows, [*names.values()])
            )
            self._known[id(names)] = names, origin is Origin.OWN or is_built_on
        return self._known[id(names)][1]

    def function(self, value: Any) -> bool:
        """Whether this is a function that is, or a method or a partial call of one."""
        while type(value) in (types.MethodType, functools.partial):
            value = value.__func__ if type(value) is types.MethodType else value.func
        return type(value) is types.FunctionType and self.namespace(value.__globals__)


def _is_tensorflows(value: object) -> bool:
    if issubclass(type(value), types.ModuleType):
        module = vars(value).get("__name__")
    else:
        module = value.__module__ if issubclass(type(value), (type, types.FunctionType)) else None
    return origin_of(module) is Origin.FRAMEWORK and not str(module).startswith("numpy")
