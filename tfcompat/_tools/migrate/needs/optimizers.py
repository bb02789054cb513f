"""What the optimizers could do before 2.11, or before Keras 3."""

from __future__ import annotations

import re
from typing import Iterator

import libcst as cst

from tfcompat._tools.migrate import models
from tfcompat._tools.migrate.script import Script, method_of
from tfcompat._tools.migrate.tree import Node, literal, root_of, value_of


def decay(script: Script) -> Iterator[Node]:
    """``decay=``, which may also hide in ``**settings``."""
    for call in script.calls(models.OPTIMIZER):
        value = value_of(call, "decay")
        if value and literal(value) != 0:
            yield value
        elif any(each.star for each in call.args) and re.search(r"\b(lr|decay)\b", script.source):
            yield call


def old_rate(script: Script) -> Iterator[Node]:
    """``optimizer.lr``, ``logs["lr"]``, and a schedule that returns a tensor."""
    for node in script.attributes("lr", "decay", "_decayed_lr"):
        if _is_optimizer(script, node.value):
            yield node
    schedulers = script.calls(r"tf\.keras\.callbacks\.LearningRateScheduler")
    if schedulers or script.calls(r"tf\.keras\.callbacks\.ReduceLROnPlateau"):
        yield from (node for node in script.all(cst.SimpleString) if literal(node) == "lr")
    for call in schedulers:
        for schedule in script.values(value_of(call, "schedule", 0)):
            if schedule and script.calls(r"tf\..+", within=schedule):
                yield call


def minimize(script: Script) -> Iterator[Node]:
    """On an optimizer of Keras's."""
    for call in script.method_calls("minimize"):
        if any(script.is_call(each, models.OPTIMIZER) for each in script.values(call.func.value)):
            yield call


def float_steps(script: Script) -> Iterator[Node]:
    """A schedule of the script's own that does not cast its step."""
    for owner in script.all(cst.ClassDef):
        if any(script.name(each.value).endswith(".LearningRateSchedule") for each in owner.bases):
            if not re.search(r"cast\(\s*\w*step", script.text(owner)):
                yield owner.name


def state(script: Script) -> Iterator[Node]:
    """``optimizer.get_weights()`` and ``optimizer.variables()``."""
    for call in script.method_calls("get_weights", "variables"):
        if _is_optimizer(script, call.func.value):
            yield call


def _is_optimizer(script: Script, node: Node) -> bool:
    is_made = any(script.is_call(each, models.OPTIMIZER) for each in script.values(node))
    return is_made or script.text(node).lower().endswith("optimizer")


def shared(script: Script) -> Iterator[Node]:
    """An optimizer that meets several lists of variables."""
    for made in script.calls(models.OPTIMIZER):
        variable = script.target_of(made)
        if variable is None:
            continue
        is_made_anew = len(script.targets(variable)) > 1
        met = [pair for use in script.uses(variable) for pair in _meetings(script, use)]
        if is_made_anew:  # Only those up to the next one count.
            later = [n for n in script.targets(variable) if script.span(n) > script.span(made)]
            end = script.span(later[0]) if later else (len(script.source), 0)
            met = [pair for pair in met if script.span(made) < script.span(pair[0]) < end]
        kinds = {script.text(what) if method_of(call) != "compile" else call for call, what in met}
        if len(kinds) > 1:
            yield met[1][0]
        yield from (call for call, what in met if _varies(script, call, what, made))


def _meetings(script: Script, use: Node) -> Iterator[tuple[Node, Node]]:
    """The call in which the optimizer gets variables, and the expression that has them."""
    call = script.call_on(use)
    if method_of(call) == "apply_gradients" and call.args:
        pairs = call.args[0].value
        yield call, pairs.args[-1].value if isinstance(pairs, cst.Call) and pairs.args else pairs
    elif isinstance(script.parent(use), cst.Arg):
        call = script.parent(script.parent(use))
        if method_of(call) == "compile":
            yield call, call.func.value
        elif isinstance(call, cst.Call) and not script.callee(call) and call.args:
            others = [each.value for each in call.args if models.is_model(script, each.value)]
            yield from ((call, model) for model in others[:1])


def _varies(script: Script, call: Node, what: Node, made: Node) -> bool:
    """Whether the model changes, in a loop or a function that the optimizer outlives."""
    targets = script.targets(root_of(what)) if script.text(root_of(what)) != "self" else []
    for around in script.ancestors(call, cst.For, cst.While, cst.FunctionDef):
        inner = [each for each in targets if script.holds(around, each)]
        if not inner or script.holds(around, made):
            continue
        if not all(".trainable_" in script.text(each) for each in script.values(root_of(what))):
            if not isinstance(around, cst.FunctionDef) or method_of(call) == "compile":
                return True
            callers = [script.parent(use) for use in script.uses(around.name)]
            return len({script.text(each) for each in callers}) > 1
    return False
