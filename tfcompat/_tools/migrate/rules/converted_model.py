"""1.13's ``keras_to_tpu_model``.

Later releases need the model built in the TPU's scope, so the statements that build it move into
one. On 1.13 only our functions then use the TPU, so each call that runs the model must become ours.
"""

from __future__ import annotations

import functools
import re
from typing import Iterator, Sequence

import libcst as cst

from tfcompat._tools.migrate import edits, fitting, resolvers
from tfcompat._tools.migrate.edits import Edit, Finding
from tfcompat._tools.migrate.project import Project
from tfcompat._tools.migrate.script import Script, UnsafeError, method_of
from tfcompat._tools.migrate.tree import Node, arguments, is_plain, literal

_REMEDY = (
    "Build and compile the model in tfcompat.strategy_scope, and train it with fit_dataset, in "
    "place of keras_to_tpu_model."
)
_WITH_VARIABLES = (
    r"tf\.keras\.(Input|Model|Sequential|(layers|models|optimizers|metrics|applications)\..+)"
)
#: ``connect_tpu`` finds these addresses by itself.
_FOUND_ALONE = r"""(["']grpc://["']\+)?os\.environ\[["'](COLAB_TPU_ADDR|TPU_NAME)["']\]"""
_HARMLESS = ("compile", "summary", "save", "save_weights", "load_weights", "get_weights")


def find(script: Script, project: Project) -> Iterator[Finding]:
    for call in script.calls(resolvers.CONVERSION):
        plan = functools.partial(_plan, script, project, call)
        yield edits.rewrite(script, call, _REMEDY, plan)._replace(caveat=fitting.CAVEAT)


def _plan(script: Script, project: Project, call: Node) -> Iterator[Edit]:
    script.require_default_mode()
    given, converted = arguments(call, ["model", "strategy"]) or {}, script.target_of(call)
    if given.keys() != {"model", "strategy"} or not isinstance(converted, cst.Name):
        raise UnsafeError("it is not of the form name = keras_to_tpu_model(model, strategy)")
    model, strategy = given["model"].value, script.constant(given["strategy"].value)
    resolver = script.constant(strategy.args[0].value) if getattr(strategy, "args", ()) else None
    if not script.is_call(resolver, resolvers.RESOLVER) or strategy.args[1:]:
        raise UnsafeError("its strategy and its resolver are not each made just once")
    if script.calls(resolvers.CONVERSION) != [call] or project.has_other_keras():
        raise UnsafeError("the script converts several models, or mixes two Kerases")

    changes = list(_uses(script, call, converted))
    condition = _condition(script, call) if script.same(model, converted) else None
    statements = _building(script, call, model, converted, condition or call)
    if script.same(model, converted):
        changes += edits.remove(script, [script.parent(call)])
    else:
        changes.append(edits.replace(script, call, script.text(model)))
    if not script.holds(call, strategy):
        changes.append(edits.replace(script, strategy, resolvers.OUR_STRATEGY))
    if not script.holds(strategy, resolver):
        changes += resolvers.as_connection(script, resolver)
        changes.append(edits.after(script, resolver, ".resolver"))
    device = _device(script, resolver, statements[0])
    if condition:
        device += _otherwise(script, condition.test, statements[0])
    header = f"with tfcompat.strategy_scope({device}):"
    for run in _runs(script, statements):
        is_alias = not run[1:] and script.holds(run[0], call)
        for edit in () if is_alias else edits.enclose(script, run, header):
            if not any(each.reaches(edit.start, edit.end) for each in changes):
                yield edit
    yield from changes


def _uses(script: Script, call: Node, converted: Node) -> Iterator[Edit]:
    for use in script.uses(converted):
        on_it = script.call_on(use)
        if script.span(use) < script.span(call) or script.holds(call, use):
            continue
        if method_of(on_it) in fitting.METHODS:
            yield from fitting.as_ours(script, on_it)
            yield from _datasets(script, on_it)
        elif method_of(on_it) == "sync_to_cpu" and isinstance(script.parent(on_it), cst.Expr):
            yield from edits.remove(script, [script.parent(on_it)])
        elif method_of(on_it) == "sync_to_cpu":
            yield from edits.unwrap(script, on_it, use)
        elif method_of(on_it) not in _HARMLESS:
            raise UnsafeError(f"{use.value} is used in a way that may need the TPU")


def _datasets(script: Script, call: Node) -> Iterator[Edit]:
    """A converted model took its Dataset as a function."""
    for argument in call.args:
        values = script.values(argument.value)
        if any(isinstance(value, (cst.FunctionDef, cst.Lambda)) for value in values):
            if values[1:] or not isinstance(argument.value, cst.Name):
                raise UnsafeError("its data may come from a function; pass the Dataset itself")
            yield edits.after(script, argument.value, "()")


def _condition(script: Script, call: Node) -> Node:
    """The ``if use_tpu:`` that holds the conversion, and nothing else about the model."""
    outer = script.parent(script.block(call))
    if not isinstance(outer, cst.If) or outer.orelse or isinstance(script.parent(outer), cst.If):
        return None
    model = script.target_of(call)
    inside = [n for n in [*script.targets(model), *script.uses(model)] if script.holds(outer, n)]
    return outer if all(script.holds(script.parent(call), node) for node in inside) else None


def _otherwise(script: Script, test: Node, first: Node) -> str:
    # Without the TPU, the model stays on the one device that it was on.
    roots = [name.value for name in script.all(cst.Name) if script.name(name) == "tf"]
    if not (roots and is_plain(test) and _is_known(script, test, first)):
        raise UnsafeError("whether the TPU is used is not known before the model is built")
    return f" if {script.text(test)} else {roots[-1]}.distribute.get_strategy()"


def _is_known(script: Script, value: Node, first: Node) -> bool:
    targets = [t for name in script.all(cst.Name, within=value) for t in script.targets(name)]
    return all(script.span(target) < script.span(first) for target in targets)


def _building(script: Script, call: Node, model: Node, converted: Node, at: Node) -> list[Node]:
    """The statements beside the one ``at`` the conversion that make the model's variables."""
    if not isinstance(model, cst.Name):
        raise UnsafeError("the model has no name")
    block = script.block(at)
    compiling = [n for n in script.uses(converted) if method_of(script.call_on(n)) == "compile"]
    found, seen, names = {script.statement(call, block): None}, set(), [model]
    pending = [*compiling]
    while names or pending:
        for name in names:
            if name.value not in seen:
                seen.add(name.value)
                uses = [use for use in script.uses(name) if script.span(use) < script.span(call)]
                pending += [*script.targets(name), *uses]
        names = []
        for node in pending:
            statement = script.statement(node, block)
            if statement is None or isinstance(statement, (cst.FunctionDef, cst.ClassDef)):
                raise UnsafeError("the model is built elsewhere, or converted only at times")
            if method_of(script.call_on(node)) in fitting.METHODS:
                raise UnsafeError("the model also runs before it is converted")
            found[statement] = None
            inside = script.all(cst.Name, within=statement)
            names += [name for name in inside if _holds_variables(script, name)]
        pending = []
    if script.same(model, converted):
        del found[script.statement(call, block)]
    if not found:
        raise UnsafeError("the model is built elsewhere")
    return sorted(found, key=script.span)


def _holds_variables(script: Script, name: Node) -> bool:
    """Whether it is given something that Keras, or a function of the script's with Keras, made."""
    for value in script.values(name):
        if script.target_of(value):
            called = [script.targets(each.func) for each in script.all(cst.Call, within=value)]
            places = [value, *(each for targets in called for each in targets)]
            if any(script.calls(_WITH_VARIABLES, within=place) for place in places):
                return True
    return False


def _runs(script: Script, statements: Sequence[Node]) -> list[list[Node]]:
    body, runs = list(script.parent(statements[0]).body), [[statements[0]]]
    for last, statement in zip(statements, statements[1:]):
        if body.index(statement) == body.index(last) + 1 and script.in_one_cell(last, statement):
            runs[-1].append(statement)
        else:
            runs.append([statement])
    return runs


def _device(script: Script, resolver: Node, first: Node) -> str:
    """``strategy_scope``'s argument, which is now needed as early as ``first``."""
    given = {name: each.value for name, each in resolvers.address(resolver).items()}
    only = script.constant(given["tpu"]) if list(given) == ["tpu"] else None
    if not given or (only and re.fullmatch(_FOUND_ALONE, "".join(script.text(only).split()))):
        return '"tpu"'
    spelled = []
    for name, value in given.items():
        if not _is_known(script, value, first):
            value = script.constant(value)
            if literal(value) is None:
                raise UnsafeError("the TPU's address is not known before the model is built")
        if not is_plain(value):
            raise UnsafeError("the TPU's address is computed in place")
        fallback = " or None" * (name == "tpu" and not literal(script.constant(value)))
        spelled.append(f"{name}={script.text(value)}{fallback}")
    return f"tfcompat.connect_tpu({', '.join(spelled)})"
