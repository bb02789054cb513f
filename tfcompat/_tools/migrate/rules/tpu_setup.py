"""Resolver, connect, initialise and strategy, from 1.14 on.

Each call is replaced where it stands, and the resolver stays a resolver. So a ``try``, an
``if tpu:`` and the fallback need no change: ``TpuNotFoundError`` is a ``ValueError``.
"""

from __future__ import annotations

import functools
from typing import Iterator, Sequence

import libcst as cst

from tfcompat._tools.migrate import edits, resolvers
from tfcompat._tools.migrate.edits import Edit, Finding
from tfcompat._tools.migrate.project import Project
from tfcompat._tools.migrate.resolvers import OUR_STRATEGY, RESOLVER
from tfcompat._tools.migrate.script import Script, UnsafeError, method_of
from tfcompat._tools.migrate.tree import Node, arguments, is_none, is_plain

_CONNECT = r"tf\.config\.experimental_connect_to_(cluster|host)"
_INITIALISE = r"tf\..*\.initialize_tpu_system"
_STRATEGY = r"tf\..*\.TPUStrategy"
_REMEDY = "Set the TPU up with tfcompat.connect_tpu and strategy_scope."
_CAVEAT = "A TPU that is there but cannot be used now raises TpuError, which is no ValueError."


def find(script: Script, project: Project) -> Iterator[Finding]:
    steps = script.calls(f"{_CONNECT}|{_INITIALISE}|{_STRATEGY}")
    converting = [_subject(script, call) for call in script.calls(resolvers.CONVERSION_STRATEGY)]
    left = script.calls(RESOLVER)
    while left:
        variable = script.target_of(left[0]) or left[0]
        made = [each for each in left if script.same(script.target_of(each) or each, variable)]
        own = [step for step in steps if script.same(_subject(script, step), variable)]
        left, steps = [n for n in left if n not in made], [n for n in steps if n not in own]
        if own or not any(script.same(each, variable) for each in converting):
            plan = functools.partial(_plan, script, made, own)
            yield edits.rewrite(script, made[0], _REMEDY, plan)._replace(caveat=_CAVEAT)
    for step in steps:
        if step.args or not script.is_call(step, _STRATEGY):
            if not script.callee(step).endswith("_host"):  # That also serves other workers.
                yield Finding(step, f"{_REMEDY} Not rewritten: its resolver is not in sight.")
        else:
            yield edits.rewrite(script, step, _REMEDY, functools.partial(_plan, script, [], [step]))


def _subject(script: Script, step: Node) -> Node:
    """The resolver that a step is given, also as ``resolver.master()``."""
    value = step.args[0].value if step.args else step
    return value.func.value if method_of(value) in ("master", "get_master") else value


def _plan(script: Script, made: Sequence[Node], steps: Sequence[Node]) -> Iterator[Edit]:
    script.require_default_mode()
    for resolver in made:
        _require_set_up(script, resolver, steps)
        yield from resolvers.as_connection(script, resolver)
        if not any(script.holds(step, resolver) for step in steps):
            yield edits.after(script, resolver, ".resolver")
    spent = []
    for step in steps:
        given = arguments(step, ["resolver"])
        # steps_per_run only decides how often 1.x returns to the host.
        if given is None or list(given)[1:] not in ([], ["steps_per_run"]):
            raise UnsafeError(f"connect_tpu has no place for the options of {script.callee(step)}")
        if script.is_call(step, _STRATEGY):
            yield from _strategy(script, step, made)
        elif _subject(script, step) in made:
            raise UnsafeError("its resolver has no name")
        elif script.is_call(step, _INITIALISE) and not _is_first(script, step, made, steps):
            is_used = not isinstance(script.parent(step), cst.Expr)
            text = "tfcompat.connect_tpu(reset=True)" + ".topology" * is_used
            yield edits.replace(script, step, text)
        elif isinstance(script.parent(step), cst.Expr):
            spent.append(script.parent(step))
        elif script.is_call(step, _INITIALISE):
            yield edits.replace(script, step, "tfcompat.connect_tpu().topology")
        else:
            raise UnsafeError("the connection is made within an expression")
    yield from edits.remove(script, spent)
    yield from _scopes(script, [step for step in steps if script.is_call(step, _STRATEGY)])


def _require_set_up(script: Script, resolver: Node, steps: Sequence[Node]) -> None:
    # ``connect_tpu`` initialises at once, so the script must have been sure to do that too.
    variable = script.target_of(resolver)
    values = script.values(variable) if variable else []
    if not all(is_none(value) or script.is_call(value, RESOLVER) for value in values):
        raise UnsafeError("the resolver's variable also holds other things")
    others = [n for n in script.calls(RESOLVER) if n not in values and n is not resolver]
    if any(_address(script, other) != _address(script, resolver) for other in others):
        raise UnsafeError("the script may use several TPUs")
    starting = [step for step in steps if not script.is_call(step, _CONNECT)]
    if method_of(resolver) != "connect" and not any(
        _follows(script, step, resolver) for step in starting
    ):
        raise UnsafeError("the TPU is not always initialised after its resolver is made")


def _address(script: Script, resolver: Node) -> list[str]:
    return [script.text(argument.value) for argument in resolver.args]


def _follows(script: Script, step: Node, resolver: Node) -> bool:
    """Whether it runs whenever the resolver was made."""
    variable = script.target_of(resolver)
    for outer in script.ancestors(step):
        if script.holds(outer, resolver):
            return script.span(step)[1] >= script.span(resolver)[1]
        if isinstance(outer, cst.If):
            names = [n for n in script.all(cst.Name, within=outer.test) if not is_none(n)]
            if not (variable and {n.value for n in names} == set(script.text(variable).split("."))):
                return False
        elif isinstance(outer, (cst.For, cst.While, cst.FunctionDef, cst.Lambda)):
            return False
    return False


def _is_first(script: Script, step: Node, made: Sequence[Node], steps: Sequence[Node]) -> bool:
    # Later initialisations are there to free the TPU's memory.
    earlier = [n for n in [*made, *steps] if script.span(n) < script.span(step)]
    earlier = [node for node in earlier if not script.is_call(node, _CONNECT)]
    last = max(earlier, key=script.span, default=None)
    return last in made and _follows(script, step, last)


def _strategy(script: Script, call: Node, made: Sequence[Node]) -> Iterator[Edit]:
    if _subject(script, call) in made and not call.args[1:] and not call.args[0].keyword:
        yield edits.replace(script, call.func, "tfcompat.get_strategy")
    elif all(is_plain(argument.value) for argument in call.args):
        yield edits.replace(script, call, OUR_STRATEGY)
    else:
        raise UnsafeError("the strategy's arguments are computed in place")


def _scopes(script: Script, strategies: Sequence[Node]) -> Iterator[Edit]:
    variables = list(filter(None, map(script.target_of, strategies)))
    for call in script.method_calls("scope"):
        item, owner = script.parent(call), call.func.value
        if isinstance(item, cst.WithItem) and not item.asname:
            if any(script.same(owner, variable) for variable in variables):
                yield edits.replace(script, call, f"tfcompat.strategy_scope({script.text(owner)})")
