"""Temporary replacement of attributes in TensorFlow and Keras.

A hook is a context manager. It exists inside ``strategy_scope`` or while a step is traced, and
leaves nothing behind. ``docs/internals.md`` lists them all.
"""

from __future__ import annotations

import contextlib
import functools
import types
from typing import Any, Callable, ContextManager, Iterable, Iterator, TypeVar

Hook = ContextManager[None]
Function = TypeVar("Function", bound=Callable[..., Any])
_ABSENT = object()


def unconverted(function: Function) -> Function:
    """Keep AutoGraph from rewriting one of our functions when user code calls it."""
    function.autograph_info__ = None  # type: ignore[attr-defined]
    return function


@contextlib.contextmanager
def replace(owner: Any, name: str, value: Any) -> Iterator[None]:
    """Set an attribute of a class, module or object, whether or not it exists."""
    # 1.x wraps its public modules in proxies, whose own dict is not the module's.
    is_module = isinstance(owner, types.ModuleType)
    previous = getattr(owner, name, _ABSENT) if is_module else vars(owner).get(name, _ABSENT)
    setattr(owner, name, value)
    try:
        yield
    finally:
        if previous is _ABSENT:
            delattr(owner, name)
        else:
            setattr(owner, name, previous)


@contextlib.contextmanager
def wrap(owner: Any, name: str, around: Callable[..., Any]) -> Iterator[None]:
    """Route calls through ``around(original, *args, **kwargs)``."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return around(original, *args, **kwargs)

    with replace(owner, name, unconverted(wrapper)):
        yield


@contextlib.contextmanager
def installed(hooks: Iterable[Hook]) -> Iterator[None]:
    """Enter several hooks, in order."""
    with contextlib.ExitStack() as stack:
        for hook in hooks:
            stack.enter_context(hook)
        yield


def definers(base: type, name: str) -> list[type]:
    """``base`` and its subclasses, as far as they define the method ``name`` themselves."""
    family = [base]
    for cls in family:
        children: list[type] = type.__subclasses__(cls)
        family.extend(child for child in children if child not in family)
    return [cls for cls in family if name in vars(cls)]
