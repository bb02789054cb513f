"""Keep AutoGraph away from our own code, and understand the code that it writes."""

from __future__ import annotations

import types
from typing import Any, Callable, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])
#: Under this name, the globals of a rewritten function may hold the function that they copy.
ORIGINAL = "__tfcompat_original__"


def unconverted(function: Function) -> Function:
    """Keep AutoGraph from rewriting one of our functions when user code calls it."""
    function.autograph_info__ = None
    return function


def operator_name(function: object) -> str | None:
    """The name of a function of AutoGraph's, such as ``for_stmt``; ``None`` for anything else."""
    if type(function) is not types.FunctionType:
        return None
    module = str(function.__globals__.get("__name__"))
    is_autographs = module.startswith(("tensorflow", "tfcompat")) and ".autograph" in module
    return function.__name__ if is_autographs else None


def converted_call(
    function: Any, args: list[Any], kwargs: dict[str, Any]
) -> tuple[Any, Any, Any, Any]:
    """Take apart the arguments of AutoGraph's ``converted_call``, whose order has changed often.

    Gives an owner or ``None``, the callee or its name in the owner, and its args and kwargs.
    """
    code = function.__code__
    names = code.co_varnames[: code.co_argcount]
    if "args" not in names:  # They follow the options, each by itself.
        return args[1], args[0], tuple(args[3:]), kwargs
    given = {**dict(zip(names, args)), **kwargs}
    return given.get("owner"), given["f"], given["args"], given["kwargs"]


def copied_from(namespace: dict[str, Any]) -> Any:
    """The user's function, if these are the globals of a rewritten one that has only copies."""
    return namespace.get(ORIGINAL)
