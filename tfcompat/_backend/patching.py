"""Temporary replacement of attributes in TensorFlow and Keras.

A hook is a context manager, and leaves nothing behind. It exists inside ``strategy_scope``, while a
step is traced, or for as long as ``set_deterministic`` asks. ``docs/internals.md`` lists them all.
"""

from __future__ import annotations

import atexit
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
    import inspect  # It would be a third of the time of ``import tfcompat``.

    original = getattr(owner, name)

    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return around(original, *args, **kwargs)

    # Keras reads signatures in a way that does not follow ``wraps``.
    with contextlib.suppress(TypeError, ValueError):
        wrapper.__signature__ = inspect.signature(original)  # type: ignore[attr-defined]
    with replace(owner, name, unconverted(wrapper)):
        yield


@contextlib.contextmanager
def override(layer: Any, **values: Any) -> Iterator[None]:
    """Set attributes of one Keras layer, without its tracking taking note."""
    own = vars(layer)
    previous = {name: own[name] for name in values if name in own}
    own.update(values)
    try:
        yield
    finally:
        for name in values:
            del own[name]
        own.update(previous)


@contextlib.contextmanager
def installed(hooks: Iterable[Hook]) -> Iterator[None]:
    """Enter several hooks, in order."""
    with contextlib.ExitStack() as stack:
        for hook in hooks:
            stack.enter_context(hook)
        yield


def lasting(hooks: Iterable[Hook]) -> contextlib.ExitStack:
    """Enter hooks until the result is closed, or the program ends."""
    stack = contextlib.ExitStack()
    stack.enter_context(installed(hooks))
    atexit.register(stack.close)  # Left to the interpreter's teardown, they would print errors.
    return stack


def subclasses(base: type) -> list[type]:
    """``base``, and all classes that derive from it."""
    family = [base]
    for cls in family:
        children: list[type] = type.__subclasses__(cls)
        family.extend(child for child in children if child not in family)
    return family


def definers(base: type, name: str) -> list[type]:
    """``base`` and its subclasses, as far as they define the method ``name`` themselves."""
    return [cls for cls in subclasses(base) if name in vars(cls)]
