"""What a call reads. Watched code shows that itself, and most other code may read all it gets."""

from __future__ import annotations

import builtins
import functools
import inspect
import logging
import operator
import os
import types
import warnings
import weakref
from typing import Any, Callable, NamedTuple

import numpy as np

from tfcompat._model_state import keras_settings, reach
from tfcompat._platform import autograph
from tfcompat._platform.libraries import Origin, is_library, origin_of, origin_of_code
from tfcompat._platform.tf import is_tensor
from tfcompat._steps.guards import probes
from tfcompat._steps.guards.accesses import Accesses, Awaited, is_collection, is_key, is_known
from tfcompat._steps.guards.ledger import UNKNOWN, ReadLedger, Shadow, Use, View
from tfcompat._steps.guards.probes import ABSENT, Lookup, member

_BOUND_IN_C = (types.BuiltinFunctionType, types.MethodWrapperType)
_UNBOUND_IN_C = (types.MethodDescriptorType, types.WrapperDescriptorType)
#: These read only an object's class, or make output, or run code that is watched.
_IDLE = (isinstance, issubclass, callable, print, warnings.warn, breakpoint, eval, exec)
#: These pass on the items of their arguments, and do not look into them.
_PASSING = (iter, list, tuple, reversed, enumerate, zip)
_ADDING = ("append", "appendleft", "insert", "add", "clear")
_MERGING = ("extend", "extendleft", "update")
#: These have the graph call a Python function whenever it runs.
_CALLING_LATER = ("py_func", "py_function", "eager_py_func", "numpy_function", "py_func_common")


class Call(NamedTuple):
    """The arguments. With a ``*`` whose values we do not have, they are not ``exact``."""

    args: list[Any]
    kwargs: dict[str, Any]
    exact: bool = True

    def after(self, *args: object) -> Call:
        """With more arguments in front."""
        return self._replace(args=[*args, *self.args])

    def values(self) -> list[Any]:
        """All arguments."""
        return [*self.args, *self.kwargs.values()]


class Calls(Accesses):
    """Notes them in a ledger."""

    def __init__(self, ledger: ReadLedger, frames: Callable[[], list[types.FrameType]]) -> None:
        """``frames`` gives those of watched code that this thread is in, the innermost last."""
        super().__init__(ledger)
        self._frames = frames

    def spread(self, args: object, kwargs: object) -> Call:
        """The arguments of ``function(*args, **kwargs)``."""
        items = self.items(args)
        if type(kwargs) is dict:
            self.ledger.read(kwargs, probes.contents)
        return Call(
            [self.iterate(args)] if items is None else items,
            dict(kwargs) if type(kwargs) is dict else {"**": self.open(kwargs)},
            exact=items is not None,
        )

    def call(self, callee: Any, call: Call) -> Any:
        """``callee(...)``."""
        cls = type(callee)
        if callee is Shadow.FUNCTION or self._is_watched(callee):
            return Awaited()
        if cls is functools.partial:
            kwargs = {**callee.keywords, **call.kwargs}
            return self.call(callee.func, call.after(*callee.args)._replace(kwargs=kwargs))
        if cls is types.MethodType:
            return self._method(callee.__func__, callee.__self__, call)
        if cls in _BOUND_IN_C and not isinstance(callee.__self__, (types.ModuleType, type(None))):
            owner = callee.__self__
            method = _method_in_c(type(owner), callee.__name__)
            return self._method(method, owner, call) if method else self._unwatched(callee, call)
        if cls in _UNBOUND_IN_C and call.exact and call.args:
            return self._method(callee, call.args[0], call._replace(args=call.args[1:]))
        if issubclass(cls, type) and self._is_watched(member(callee, "__init__")):
            self.ledger.read(callee, probes.attribute, "__init__")
            return Awaited()
        if cls is type and _is_made_empty(callee):
            return object.__new__(callee)
        if self._is_watched(member(cls, "__call__")):
            self.ledger.read(callee, probes.attribute, "__call__")
            return Awaited()
        result = self._of_autograph(callee, call)
        if result is NotImplemented and call.exact:
            result = self._of_python(callee, call.args, call.kwargs)
        return self._unwatched(callee, call) if result is NotImplemented else result

    def _unwatched(self, callee: object, call: Call) -> Any:
        is_decorated = self._is_watched(reach.own_dict(callee).get("__wrapped__"))
        is_pythons = is_decorated and is_library(_module_of(callee))
        if is_pythons or _is_frameworks(callee):
            name = callee.__name__ if type(callee) is types.FunctionType else None
            self.ledger.calls_python |= name in _CALLING_LATER
            self.ledger.use(callee, *call.values(), how=Use.BY_FRAMEWORK)
            return UNKNOWN
        if not (call.args and is_collection(call.args[0]) and type(callee) in _UNBOUND_IN_C):
            for each in call.values():
                self.ledger.use_attributes(each)
        return self.used(callee, *call.values())

    def _of_autograph(self, callee: object, call: Call) -> Any:
        # AutoGraph has rewritten the step's calls, conditions and loops into calls of its own.
        name, args = autograph.operator_name(callee), call.args
        if name is None or not args:
            return NotImplemented
        if name == "converted_call":
            owner, function, more, kwargs = autograph.converted_call(callee, args, call.kwargs)
            function = function if owner is None else self.attribute(owner, function)
            inner = self.spread(more, {} if kwargs is None else kwargs)
            inner = inner._replace(exact=inner.exact and call.exact)
            return self.call(UNKNOWN if type(function) is Awaited else function, inner)
        if name in ("ld", "retval"):
            return args[0]
        if name in ("ret", "mark_return_value"):  # These are methods.
            return args[1]
        if name == "not_":
            return self.truth(args[0])
        if name == "for_stmt":
            self.iterate(args[0])
            return self.used(*args[1:])
        if name in ("if_exp", "if_stmt"):
            self.truth(args[0])
            return Awaited(self._of_branches)
        if name in ("and_", "or_"):
            return Awaited(self._of_operands)
        if name in ("is_", "is_not"):
            return self.compare_identities(*args)
        if name in ("len_", "print_"):
            return self.call(getattr(builtins, name[:-1]), call)
        return NotImplemented

    def _of_branches(self, returned: list[Any]) -> Any:
        # If a tensor decides, both branches run, and their values become tensors.
        return self.used(*returned) if returned[1:] else returned[0]

    def _of_operands(self, returned: list[Any]) -> Any:
        """Those of ``and`` or ``or``. If one is a tensor, all become tensors."""
        if any(map(is_tensor, returned)):
            return self.used(*returned)
        for each in returned:
            self.truth(each)
        return returned[-1]

    def _of_python(self, callee: object, args: list[Any], kwargs: dict[str, Any]) -> Any:
        """The functions that read less than all of their arguments."""

        def is_among(*functions: object) -> bool:
            return any(callee is each for each in functions)

        if callee is logging.getLogger:
            return logging.root
        if is_among(*_IDLE) or _is_logging(callee):
            return UNKNOWN
        if is_among(*_PASSING):
            return View([self.iterate(each) for each in args])
        if (
            is_among(sorted, set, frozenset) and not kwargs
        ):  # Of a dict, they compare only the keys.
            return self.used(*map(self.iterate, args))
        if callee is dict:
            return View([*map(self.open, args), *kwargs.values()]) if args else kwargs
        if is_among(functools.partial) and args and callable(args[0]):
            return functools.partial(args[0], *args[1:], **kwargs)
        if callee is os.getenv and is_key(tuple(args)) and not kwargs:
            return self.ledger.look_up(os.environ, Lookup(type(os.environ).get, tuple(args)))
        if callee is operator.attrgetter and is_key(tuple(args)):
            for name in ".".join(map(str, args)).split("."):
                self.ledger.note_stray(name)
        if is_among(getattr, hasattr, setattr, delattr) and len(args) > 1:
            return self._by_name(callee, *args)
        if type(callee) is weakref.ref:
            return weakref.ref.__call__(callee)
        if is_among(super, globals, locals, vars) and not args:
            return self._of_the_frame(callee)
        if callee is super and all(map(is_known, args)):
            return probes.looked_up(args[0], Lookup(super, tuple(args[1:])))
        return self._of_one(callee, args[0]) if len(args) == 1 and not kwargs else NotImplemented

    def _of_one(self, callee: object, value: object) -> Any:
        if callee is len:
            return UNKNOWN if type(value) is View else self.special(value, "__len__")
        if callee is bool:
            return self.truth(value)
        if not is_known(value):
            return NotImplemented
        if callee is type:
            return type(value)
        if callee is id:
            return self.compare_identities(value)
        if callee is vars:
            return self.attribute(value, "__dict__")
        if (callee is str or callee is int) and type(value) in (str, int, float):
            return probes.looked_up(value, Lookup(callee))
        for name in ("shape", "ndim", "size") if issubclass(type(value), np.ndarray) else ():
            if callee is getattr(np, name):
                return self.attribute(value, name)
        return NotImplemented

    def _by_name(self, callee: object, owner: object, name: object, *more: object) -> Any:
        if type(name) is not str:
            self.ledger.use_attributes(owner) if is_known(
                owner
            ) else self.ledger.use_any_attribute()
            return self.used(owner, *more)
        if callee is setattr or callee is delattr:
            return self.set_attribute(owner, name, more[0] if more else None)
        found = self.attribute(owner, name, optional=callee is hasattr or bool(more))
        if callee is hasattr:
            return Awaited(lambda _: UNKNOWN) if type(found) is Awaited else UNKNOWN
        if found is UNKNOWN or type(found) is Awaited:
            self.ledger.use(*more)
        return more[0] if found is ABSENT and more else found

    def _of_the_frame(self, callee: object) -> Any:
        frames = self._frames()
        if callee is globals:
            return frames[-1].f_globals
        if callee is not super:
            return self.used(*(value for each in frames[-1:] for value in each.f_locals.values()))
        for frame in reversed(frames):  # AutoGraph moves branches and loops into inner functions.
            code, variables = frame.f_code, frame.f_locals
            first = variables.get(code.co_varnames[0]) if code.co_argcount else None
            if variables.get("__class__") in type(first).__mro__:
                return super(variables["__class__"], first)
        return UNKNOWN

    def _method(self, function: Any, owner: object, call: Call) -> Any:
        """A method that is not watched."""
        name, args = getattr(function, "__name__", ""), call.args
        result = self._of_autograph(function, call.after(owner))
        if result is not NotImplemented or issubclass(
            type(owner), (logging.Logger, logging.LoggerAdapter)
        ):
            return UNKNOWN if result is NotImplemented else result
        has_name = call.exact and bool(args) and type(args[0]) is str
        if name == "__getattribute__" and has_name:
            return self.stored_attribute(owner, args[0])
        if name == "__setattr__" and has_name:
            return self.set_attribute(owner, args[0], args[-1])
        if is_collection(owner) and call.exact:
            result = self._of_collection(function, owner, name, call)
        if result is not NotImplemented:
            return result
        if call.exact and "**" not in call.kwargs and is_key(tuple(call.values())):
            lookup = Lookup(function, tuple(args), tuple(call.kwargs.items()))
            if type(owner) is str and name in ("format", "lower", "upper", "replace", "strip"):
                return probes.looked_up(owner, lookup)
            if name.startswith("get") and _has_items(owner):  # As in ConfigParser.getfloat.
                return self.ledger.look_up(owner, lookup)
        return self._unwatched(function, call.after(owner))

    def _of_collection(self, method: object, owner: object, name: str, call: Call) -> Any:
        args, is_dict = call.args, issubclass(type(owner), dict)
        if name in ("__getitem__", "__contains__", "__len__"):
            return self.special(owner, name, *args, method=method)
        if name == "__setitem__":
            return self.set_item(owner, args[0], args[1], method)
        if is_dict and name in ("get", "pop", "setdefault") and args and is_key(args[0]):
            default, found = [*args, None][1], self.ledger.read(owner, probes.item, args[0])
            if name != "get" and (found is ABSENT) == (name == "setdefault"):
                self.ledger.write(owner, probes.item, args[0], default)
            return default if found is ABSENT else found
        if name in ("keys", "__iter__"):
            return self.iterate(owner, method)
        if name in ("items", "values", "copy"):
            return self.open(owner)
        if name in _ADDING or name in _MERGING:
            added = args if name in _ADDING else map(self.open, args)
            return self.ledger.change(owner, *added, *call.kwargs.values())
        return NotImplemented


def _method_in_c(cls: type, name: str) -> Any:
    # The user's subclass may override it, and have come here by way of ``super``.
    members = (vars(base).get(name) for base in cls.__mro__)
    return next((each for each in members if type(each) in _UNBOUND_IN_C), None)


def _is_made_empty(cls: type) -> bool:
    return all(
        member(cls, name) is member(object, name) for name in ("__new__", "__init__", "__del__")
    )


def _has_items(value: object) -> bool:
    is_closed = probes.is_scalar(value) or keras_settings.is_frameworks(value)
    return not is_closed and member(type(value), "__getitem__") is not ABSENT


def _is_logging(callee: object) -> bool:
    return inspect.isfunction(callee) and str(callee.__module__).endswith("logging")


def _is_frameworks(callee: Any) -> bool:
    """Whether it is known what this reads of the framework's objects: their settings."""
    if type(callee) is types.FunctionType:
        return origin_of_code(callee.__globals__) is Origin.FRAMEWORK
    bases = callee.__mro__ if issubclass(type(callee), type) else type(callee).__mro__
    return any(origin_of(each.__module__) is Origin.FRAMEWORK for each in bases)


def _module_of(callee: Any) -> object:
    """That of its code. A decorator gives its result the ``__module__`` of what it wraps."""
    is_function = type(callee) is types.FunctionType
    return callee.__globals__.get("__name__") if is_function else type(callee).__module__
