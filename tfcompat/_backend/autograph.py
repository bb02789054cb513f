"""Keep AutoGraph away from our own code."""

from __future__ import annotations

from typing import Any, Callable, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


def unconverted(function: Function) -> Function:
    """Keep AutoGraph from rewriting one of our functions when user code calls it."""
    function.autograph_info__ = None
    return function
