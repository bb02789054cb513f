"""Source code in a form that AutoGraph can parse before 2.4."""

from __future__ import annotations

import ast
import inspect
import linecache
import types
from typing import Any, Callable

from tfcompat._platform.patching import Patches, Span

patches = Patches(Span.TRACE)


@patches.wrap(
    "tensorflow.python.autograph.pyct.inspect_utils:getimmediatesource",
    reason="AutoGraph fails on backslash continuations, and on a lambda within a statement.",
    when="not sessions and not autograph_parses_all",
    link="https://github.com/tensorflow/tensorflow/issues/35765",
)
def parseable(get_source: Callable[[Any], str], function: object) -> str:
    """Give a function's source in a form that AutoGraph can parse."""
    if getattr(function, "__name__", None) == "<lambda>" and inspect.isfunction(function):
        alone = _lambda_alone(function)
        if alone is not None:
            return alone
    # It cannot dedent a method with a backslash continuation.
    return get_source(function).replace("\\\n", "")


def _lambda_alone(function: types.FunctionType) -> str | None:
    # Python gives a lambda's whole line, which is often a part of a statement, or holds two.
    code = function.__code__
    try:
        tree = ast.parse("".join(linecache.getlines(code.co_filename, function.__globals__)))
    except SyntaxError:
        return None
    sources = {
        " ".join(unparse(node).strip().splitlines())
        for node in ast.walk(tree)
        if isinstance(node, ast.Lambda) and node.lineno == code.co_firstlineno
    }
    matching = [source for source in sources if _compiles_to(source, code)]
    return matching[0] if len(matching) == 1 else None


def unparse(node: ast.AST) -> str:
    """With the library that this release's AutoGraph depends on; Python 3.7 has none."""
    try:
        import astunparse
    except ImportError:
        import astor

        return astor.to_source(node, pretty_source="".join)
    return astunparse.unparse(node)


def _compiles_to(source: str, code: types.CodeType) -> bool:
    """Compare bytecode, so that a neighbour on the same line is never taken for it."""
    outer = f"lambda {', '.join(code.co_freevars)}: {source}"
    (enclosing,) = _functions_in(compile(outer, "<lambda>", "eval"))
    return _essence(_functions_in(enclosing)[-1]) == _essence(code)


def _functions_in(code: types.CodeType) -> list[types.CodeType]:
    return [const for const in code.co_consts if isinstance(const, types.CodeType)]


def _essence(code: types.CodeType) -> Any:
    consts = [
        _essence(const) if isinstance(const, types.CodeType) else repr(const)
        for const in code.co_consts
        if "<locals>" not in str(const)  # An inner function's qualified name.
    ]
    return code.co_code, code.co_names, code.co_varnames, code.co_freevars, consts
