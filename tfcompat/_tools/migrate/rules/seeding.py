"""A run of statements that seed, of which one is TensorFlow's."""

from __future__ import annotations

import functools
from typing import Iterator, NamedTuple, Sequence

import libcst as cst

from tfcompat._tools.migrate import edits, switches
from tfcompat._tools.migrate.edits import Edit, Finding
from tfcompat._tools.migrate.script import Script, UnsafeError
from tfcompat._tools.migrate.tree import Node, is_none, is_plain, literal

_TENSORFLOW = r"tf\.(random\.set_seed|((random|keras\.utils)\.)?set_random_seed)"
_OTHERS = ("numpy.random", "random")
_SEEDERS = rf"{_TENSORFLOW}|(numpy\.)?random\.seed|keras\.utils\.set_random_seed"
#: What neither draws nor seeds those, and so may stand within a run.
_INERT = r"torch\.(cuda\.)?manual_seed(_all)?|tf\.(config|logging)\..+|.*\.clear_session"
_REMEDY = "Seed with tfcompat.set_deterministic."


class _Run(NamedTuple):
    seeders: list[Node]
    statements: list[Node]


def find(script: Script) -> Iterator[Finding]:
    done: list[Node] = []
    for call in script.calls(_TENSORFLOW):
        if call not in done:
            run = _run_around(script, call)
            done += run.seeders
            yield edits.rewrite(script, call, _REMEDY, functools.partial(_plan, script, call, run))


def _run_around(script: Script, call: Node) -> _Run:
    block = script.block(call)
    body = list(block.body)
    start = end = body.index(script.statement(call, block))
    while start and _is_inert(script, body[start - 1]):
        start -= 1
    while body[end + 1 :] and _is_inert(script, body[end + 1]):
        end += 1
    lines = body[start : end + 1]
    statements = [part for line in lines for part in (line.body if _is_line(line) else [line])]
    seeders = [c for c in script.calls(_SEEDERS) if script.parent(c) in statements]
    return _Run(seeders, statements)


def _is_line(node: Node) -> bool:
    return isinstance(node, cst.SimpleStatementLine)


def _is_inert(script: Script, statement: Node) -> bool:
    if isinstance(statement, cst.FunctionDef):
        return True
    is_compound = isinstance(statement, cst.BaseCompoundStatement)
    allowed = _INERT if is_compound else f"{_SEEDERS}|{switches.CALLS}|{_INERT}"
    return all(
        script.is_call(call, allowed) or script.text(call.func) in ("str", "print")
        for call in script.all(cst.Call, within=statement)
    )


def _plan(script: Script, call: Node, run: _Run) -> Iterator[Edit]:
    if call not in run.seeders or script.in_graph(call):
        raise UnsafeError("it is part of an expression, or of a tf.function")
    if any(len(each.args) != 1 or each.args[0].star for each in run.seeders):
        raise UnsafeError("not each call has one seed")
    seed = call.args[0].value
    if len({script.text(script.constant(each.args[0].value)) for each in run.seeders}) > 1:
        raise UnsafeError("the seeds differ")
    _require_valid(script, call, seed, run)
    for library in _OTHERS:
        _require_undisturbed(script, call, run.seeders, library)

    asked = [each for each in run.statements if switches.is_switch(script, each)]
    # Keras's own call also seeds its other backends.
    spent = [c for c in run.seeders if c is not call and not script.callee(c).startswith("keras")]
    spent = [*map(script.parent, spent), *asked]
    for statement in run.statements:
        name, value = switches.assignment(script, statement)
        if (name == "TF_CUDNN_DETERMINISTIC" and asked) or (
            name == "PYTHONHASHSEED" and script.text(value) == f"str({script.text(seed)})"
        ):
            spent.append(statement)
    yield edits.replace(script, call.func, "tfcompat.set_deterministic")
    yield edits.after(script, call.args[0], "" if asked else ", ops=False")
    yield from edits.remove(script, spent)


def _require_valid(script: Script, call: Node, seed: Node, run: _Run) -> None:
    if run.seeders[1:] and not is_plain(seed):
        raise UnsafeError("the seed is computed anew for each call")
    span = script.span(run.seeders[0]), script.span(run.seeders[-1])
    for name in script.all(cst.Name, within=seed):
        if any(span[0] < script.span(target) < span[1] for target in script.targets(name)):
            raise UnsafeError("the seeds differ")
    is_tested = any(
        script.text(seed) in script.text(each.test) for each in script.ancestors(call, cst.If)
    )
    for value in script.values(seed):
        value = value.default if isinstance(value, cst.Param) else value
        if isinstance(value, (cst.Float, cst.UnaryOperation, cst.SimpleString)) or (
            (literal(value) or 0) >= 2**32 or (is_none(value) and not is_tested)
        ):
            raise UnsafeError("the seed must always be an integer from 0 to 2**32 - 1")


def _require_undisturbed(script: Script, call: Node, seeders: Sequence[Node], library: str) -> None:
    # Ours seeds that library too, which must not start a stream again that is in use.
    seeding = rf"{library}\.seed|(tf\.)?keras\.utils\.set_random_seed"
    if any(script.is_call(each, seeding) for each in seeders):
        return
    if script.calls(seeding):
        raise UnsafeError(f"it would seed {library} too, which the script seeds elsewhere")
    is_alone = script.calls(rf"{_TENSORFLOW}|tfcompat\.set_deterministic") == [call]
    again = not is_alone or any(script.ancestors(call, cst.FunctionDef, cst.For, cst.While))
    # Other libraries draw from NumPy's unseen, scikit-learn's splits for one.
    in_loop = library == "numpy.random" and any(script.ancestors(call, cst.For, cst.While))
    draws = script.calls(rf"{library}\.(?!default_rng)[a-z]\w+")
    if in_loop or (draws and again):
        raise UnsafeError(f"it would seed {library} too, whose draws could then repeat")
