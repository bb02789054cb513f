"""Turn a model's ``fit``, ``evaluate`` and ``predict`` into ours."""

from __future__ import annotations

import inspect
from typing import Iterator

import libcst as cst

import tfcompat
from tfcompat._tools.migrate import edits, keras3_only, models, switches
from tfcompat._tools.migrate.edits import Edit, Finding
from tfcompat._tools.migrate.known_names import KERAS3
from tfcompat._tools.migrate.project import Project
from tfcompat._tools.migrate.script import Script, UnsafeError, method_of
from tfcompat._tools.migrate.tree import Node, arguments, is_plain

#: Each method's leading parameters, as far as all releases agree on their order.
METHODS = {
    "fit": "x y batch_size epochs verbose callbacks validation_split validation_data shuffle",
    "evaluate": "x y batch_size verbose sample_weight steps",
    "predict": "x batch_size verbose steps",
    "fit_generator": "x steps_per_epoch epochs verbose callbacks validation_data validation_steps",
    "evaluate_generator": "x steps",
    "predict_generator": "x steps",
}
#: The arguments about workers, with their defaults.
OF_THE_WORKERS = {"workers": "1", "use_multiprocessing": "False", "max_queue_size": "10"}
CAVEAT = (
    "tfcompat.fit_dataset shuffles in another order than fit, and on a TPU it makes the updates "
    "of one device, also where fit did not."
)


def has_workers(call: Node) -> bool:
    """Whether it passes an argument about workers, which Keras 3 refuses."""
    return any(each.keyword and each.keyword.value in OF_THE_WORKERS for each in call.args)


def function_for(call: Node) -> str:
    """The name of ours that takes its place."""
    return f"{method_of(call).partition('_')[0]}_dataset"


def on_tpu(script: Script, project: Project, call: Node) -> Finding:
    """Use ours on every release, or only with Keras 3 if the script has numbers to keep."""
    keeps_old = project.anywhere(switches.is_seeded) or project.has_other_keras()

    def plan() -> Iterator[Edit]:
        models.require_model(script, project, call)
        if project.lines == {KERAS3}:
            raise UnsafeError("it would change the numbers that the script gets now")
        changes = as_ours(script, call)
        return keras3_only.expression(script, call, changes) if keeps_old else changes

    remedy = f"On a TPU, Keras goes wrong on some releases. Use tfcompat.{function_for(call)}."
    return edits.rewrite(script, call, remedy, plan)._replace(caveat="" if keeps_old else CAVEAT)


def known_arguments(script: Script, call: Node) -> dict[str, Node]:
    """The arguments of a call of ``METHODS`` by name, if ours and Keras's all take them."""
    given = arguments(call, METHODS[method_of(call)].split())
    if not given:
        raise UnsafeError("its arguments cannot be told apart; pass them by name")
    if script.defines(method_of(call)):
        raise UnsafeError(f"the script defines a {method_of(call)} of its own")
    known = {"generator", *inspect.signature(getattr(tfcompat, function_for(call))).parameters}
    for name in sorted(given.keys() - known):
        raise UnsafeError(f"Keras 3 and {function_for(call)} have no {name}=")
    return given


def as_ours(script: Script, call: Node) -> Iterator[Edit]:
    """The edits for one call of ``METHODS``. The arguments keep their text and their layout."""
    script.require_default_mode()
    function, model, given = function_for(call), call.func.value, known_arguments(script, call)
    if not is_plain(model) or model.lpar or script.text(model) == "self":
        raise UnsafeError("the model is not a plain variable")
    if "batch_size" in given and "y" not in given and function != "predict_dataset":
        raise UnsafeError("Keras ignores batch_size= for a Dataset, and we would batch it again")

    start, end = script.span(call)
    opening, closing = _as_list(script, call) if function == "evaluate_dataset" else ("", "")
    yield Edit(start, script.span(call.func)[1], f"{opening}tfcompat.{function}")
    first = script.span(call.whitespace_before_args)[0]
    on_its_line = not isinstance(call.whitespace_before_args, cst.ParenthesizedWhitespace)
    yield Edit(first, first, script.text(model) + "," + " " * on_its_line)
    for name, argument in given.items():
        if name == "generator":
            yield edits.replace(script, argument.keyword, "x")
        elif isinstance(argument.value, cst.GeneratorExp) and not argument.value.lpar:
            raise UnsafeError("its generator expression needs parentheses")
        elif argument.keyword is None and name not in ("x", "y"):
            yield edits.before(script, argument, f"{name}=")
    yield Edit(end, end, closing)


def _as_list(script: Script, call: Node) -> tuple[str, str]:
    # Keras gives one number or a list, and we give a dict.
    if isinstance(script.parent(call), cst.Expr):
        return "", ""
    target = script.target_of(call)
    if isinstance(target, (cst.Tuple, cst.List)):
        return "", ".values()"
    uses = script.uses(target) if isinstance(target, cst.Name) else [call]
    if not any(isinstance(script.parent(use), cst.Subscript) for use in uses):
        raise UnsafeError("the result may be a number or a list, and ours is a dict")
    return "list(", ".values())"
