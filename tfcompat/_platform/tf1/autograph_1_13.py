"""AutoGraph on 1.13, one function at a time.

Left alone, it skips the methods that a method calls, and tries to convert libraries. Here every
call is decided when it happens, as later releases do.
"""

from __future__ import annotations

import functools
import inspect
import types
from typing import Any, Callable

from tfcompat._platform.autograph import ORIGINAL
from tfcompat._platform.libraries import is_library
from tfcompat._platform.patching import Patches, Span
from tfcompat._platform.tf import private, tf

_converting = Patches(Span.TRACE, when="not keras_knows_strategies")


def converted(function: object) -> Any:
    """The user's function, converted; anything else as it is."""
    if isinstance(function, functools.partial):
        return functools.partial(converted(function.func), *function.args, **function.keywords)
    if inspect.ismethod(function):
        return types.MethodType(converted(function.__func__), function.__self__)
    if (
        not inspect.isfunction(function)
        or inspect.isgeneratorfunction(function)
        or is_library(function.__module__)
        or "ag__" in function.__globals__  # Defined within converted code.
    ):
        return function
    with _converting.applied():
        try:
            rewritten = tf.autograph.to_graph(function, experimental_optional_features=None)
        except Exception:
            return function  # If it does branch on a tensor, TensorFlow's error will name it.
    rewritten.__globals__[ORIGINAL] = function
    return rewritten


@_converting.wrap(
    "tensorflow.python.autograph.converters.call_trees:CallTreeTransformer.visit_Call",
    reason="AutoGraph would skip the methods that a method calls, and try to convert libraries.",
)
def _decide_calls_later(visit: Callable[..., Any], transformer: Any, node: Any) -> Any:
    anno = private("autograph.pyct.anno")
    if anno.hasanno(node.func, "live_val") and anno.getanno(node.func, "live_val") is not super:
        anno.delanno(node.func, "live_val")
    return visit(transformer, transformer.generic_visit(node))


@_converting.wrap(
    "tensorflow.python.autograph.impl.conversion:_add_self_references",
    reason="Each function that converted code calls is converted when it is called.",
)
def _convert_called_functions(
    add_references: Callable[..., None], namespace: dict[str, Any], module: object
) -> None:
    add_references(namespace, module)
    ours = types.ModuleType("autograph")
    vars(ours).update(vars(namespace["ag__"]), converted_call=converted_call)
    namespace["ag__"] = ours


def converted_call(*args: Any, **kwargs: Any) -> Any:
    """Stands in for AutoGraph's function of this name."""
    function, owner, _, *rest = args
    return converted(function if owner is None else getattr(owner, function))(*rest, **kwargs)
