"""Bring back the names and the arguments that Python has dropped."""

from __future__ import annotations

import collections.abc
import functools
import inspect
import math
import numbers
import time
from typing import Any, Callable

from tfcompat._platform.patching import Patches, Span, Target

patches = Patches(Span.BEHAVE_AS)
_ArgSpec = collections.namedtuple("ArgSpec", "args varargs keywords defaults")  # type: ignore[name-match]


@patches.put(
    "collections:{Callable,Collection,Container,Generator,Hashable,ItemsView,Iterable,Iterator}",
    "collections:{KeysView,Mapping,MappingView,MutableMapping,MutableSequence,MutableSet}",
    "collections:{Reversible,Sequence,Set,Sized,ValuesView}",
    undoes="python-names",
)
def _abstract_collections(target: Target) -> type:
    return getattr(collections.abc, target.name)


@patches.put("inspect:{getargspec,ArgSpec}", "time:clock", undoes="python-names")
def _renamed_functions(target: Target) -> object:
    def getargspec(function: object) -> tuple[Any, ...]:
        return _ArgSpec(*inspect.getfullargspec(function)[:4])

    today = {"getargspec": getargspec, "ArgSpec": _ArgSpec, "clock": time.process_time}
    return vars(target.owner).get(target.name, today[target.name])


@patches.put("fractions:gcd", undoes="python-names")
def _greatest_common_divisor() -> Callable[..., int]:
    return math.gcd


@patches.put("random:{randint,randrange,sample,seed}", undoes="python-random-arguments")
@patches.put("random:Random.{randint,randrange,sample,seed}", undoes="python-random-arguments")
def _lenient_random(target: Target) -> Callable[..., Any]:
    """These are called too often for the router, and cost nothing more unless they fail."""
    function = getattr(*target)
    as_then = {"sample": _as_sequence, "seed": _as_seed}.get(target.name, _as_integer)

    @functools.wraps(function)
    def lenient(*args: object, **kwargs: object) -> Any:
        try:
            return function(*args, **kwargs)
        except TypeError:
            pass
        return function(*map(as_then, args), **kwargs)

    return lenient


def _as_integer(value: Any) -> object:
    is_whole = isinstance(value, numbers.Real) and value % 1 == 0
    return int(float(value)) if is_whole and not isinstance(value, int) else value


def _as_sequence(value: object) -> object:
    return tuple(value) if isinstance(value, collections.abc.Set) else value


def _as_seed(value: object) -> object:
    """Python took the hash of any other number, such as one of NumPy's."""
    return hash(value) if isinstance(value, numbers.Number) else value
