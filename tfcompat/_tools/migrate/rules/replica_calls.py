"""``experimental_run_v2`` and its kin, where every use of the result keeps its meaning."""

from __future__ import annotations

import functools
from typing import Iterator

import libcst as cst

from tfcompat._tools.migrate import edits
from tfcompat._tools.migrate.edits import Edit, Finding
from tfcompat._tools.migrate.script import SESSION, Script, UnsafeError, method_of
from tfcompat._tools.migrate.tree import Node, arguments, is_none, is_plain, literal

_METHODS = ("experimental_run_v2", "experimental_run", "call_for_each_replica", "run")
_STRATEGY = r"tf\.(.*\.)?distribute\..*(Strategy|get_strategy)|tfcompat\.get_strategy"
_OUT_OF_STEP = r"tf\..*\.(ParameterServer|CentralStorage)Strategy"
_REMEDY = "Run the step with tfcompat.run_replica, which returns a tuple or takes reduce=."


def find(script: Script) -> Iterator[Finding]:
    for call in script.method_calls(*_METHODS):
        strategy = call.func.value
        if isinstance(strategy, cst.Attribute) and strategy.attr.value == "extended":
            strategy = strategy.value
        values = [value for value in script.values(strategy) if not is_none(value)]
        is_known = values and all(script.is_call(v, _STRATEGY) for v in values)
        if is_known or method_of(call) != "run":
            plan = functools.partial(_plan, script, call, strategy)
            yield edits.rewrite(script, call, _REMEDY, plan)


def _plan(script: Script, call: Node, strategy: Node) -> Iterator[Edit]:
    script.require_default_mode()
    given = arguments(call, ["fn", "args", "kwargs"]) or {}
    if "fn" not in given or given.keys() - {"fn", "args", "kwargs"} or not is_plain(strategy):
        raise UnsafeError("run_replica takes only fn, args and kwargs from a named strategy")
    if method_of(call) == "experimental_run" or script.calls(_OUT_OF_STEP):
        raise UnsafeError("run_replica takes no iterator, and no parameter servers")
    steps = script.targets(given["fn"].value)
    is_compiled = steps and all(
        isinstance(step, cst.FunctionDef) and script.is_compiled(step) for step in steps
    )
    if not (is_compiled or script.in_graph(call)):
        raise UnsafeError("the step may run eagerly, and run_replica would compile it")

    if script.calls(SESSION) and not script.in_graph(call):
        raise UnsafeError("a session may run the result, and run_replica would run it at once")

    hows = set()
    for result in _results(script, call):
        how, outer = _taken(script, result, strategy)
        if how is None and isinstance(script.target_of(call), cst.Tuple):
            raise UnsafeError("a tuple of results would become one for each replica")
        hows.add(how)
        yield from edits.unwrap(script, outer, result)
    if len(hows) > 1:
        raise UnsafeError("its results are combined in several ways")
    reduce = "".join(f', reduce="{how}"' for how in hows if how)
    yield edits.replace(script, call.func, "tfcompat.run_replica")
    yield edits.after(script, call.args[-1], f"{reduce}, strategy={script.text(strategy)}")


def _results(script: Script, call: Node) -> list[Node]:
    """Each place at which the result, or a part of it, is used."""
    target = script.target_of(call)
    if target is None:
        return [] if isinstance(script.parent(call), cst.Expr) else [call]
    names = [each.value for each in target.elements] if isinstance(target, cst.Tuple) else [target]
    if not all(isinstance(name, cst.Name) and script.targets(name) == [name] for name in names):
        raise UnsafeError("the result's variable also holds other things")
    uses = [use for name in names for use in script.uses(name)]
    if names[1:] and not uses:
        raise UnsafeError("a tuple of results would become one for each replica")
    return uses


def _taken(script: Script, result: Node, strategy: Node) -> tuple[str | None, Node]:
    """Our ``reduce`` for what is done with a result, and the expression that does it."""
    parent = script.parent(result)
    if isinstance(parent, cst.Attribute) and parent.attr.value == "values":
        if not script.call_on(result):
            return None, parent
    outer = script.parent(parent)
    if method_of(outer) and script.text(outer.func.value) == script.text(strategy):
        if method_of(outer) in ("experimental_local_results", "unwrap"):
            return None, outer
        given = arguments(outer, ["reduce_op", "value", "axis"]) or {}
        if method_of(outer) == "reduce" and given.get("value") is parent:
            op = given["reduce_op"].value
            how = (literal(op) or script.name(op).rpartition("ReduceOp.")[2]).lower()
            if how in ("sum", "mean") and ("axis" not in given or is_none(given["axis"].value)):
                return how, outer
    raise UnsafeError("the result is used other than by .values or strategy.reduce(axis=None)")
