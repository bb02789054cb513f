"""``fit_generator`` and its kin, and ``workers=``. Keras 3 has neither."""

from __future__ import annotations

import functools
from typing import Iterable, Iterator

from tfcompat._tools.migrate import edits, fitting, keras3_only, models, old_arguments, resolvers
from tfcompat._tools.migrate.edits import Edit, Finding
from tfcompat._tools.migrate.project import Project
from tfcompat._tools.migrate.script import Script, UnsafeError, method_of
from tfcompat._tools.migrate.tree import Node, is_plain


def find(script: Script, project: Project) -> Iterator[Finding]:
    for call in script.method_calls(*fitting.METHODS):
        model, method = call.func.value, method_of(call)
        if not (method.endswith("_generator") or fitting.has_workers(call)):
            continue
        if models.is_model(script, model) is False and not models.is_compiled(script, model):
            continue
        for_tpu = project.anywhere(resolvers.uses_tpu) and fitting.on_tpu(script, project, call)
        if for_tpu and for_tpu.edits:
            yield for_tpu
        elif fitting.has_workers(call):
            remedy = f"Keras 3 has no workers, but tfcompat.{fitting.function_for(call)} has."
            yield edits.rewrite(
                script, call, remedy, functools.partial(_without_workers, script, project, call)
            )
        else:
            remedy = f"Keras 3 has no {method}. Use {method.partition('_')[0]} there."
            yield edits.rewrite(
                script, call, remedy, functools.partial(_plain, script, project, call)
            )


def _without_workers(script: Script, project: Project, call: Node) -> Iterable[Edit]:
    """Arguments that only repeat their defaults are removed, one in each pass."""
    models.require_model(script, project, call)
    given, defaults = old_arguments.keywords(call), fitting.OF_THE_WORKERS
    named = [name for name in defaults if name in given]
    if all(script.text(given[name].value) == defaults[name] for name in named):
        return [edits.remove_item(script, call.args, given[named[0]])]
    return keras3_only.expression(script, call, fitting.as_ours(script, call))


def _plain(script: Script, project: Project, call: Node) -> Iterator[Edit]:
    """From 2.1 on, the old method only calls the new one. Before, it was a loop of its own."""
    models.require_model(script, project, call)
    given, method = fitting.known_arguments(script, call), method_of(call).partition("_")[0]
    if project.may_use("2.1"):
        yield edits.replace(script, call.func.attr, method)
        if method != "fit" and "verbose" not in given:
            yield edits.after(script, call.args[-1], ", verbose=0")
    elif is_plain(call.func.value) and not call.func.value.lpar:
        model = script.text(call.func.value)
        either = f'getattr({model}, "{method}_generator", {model}.{method})'
        yield edits.replace(script, call.func, either)
    else:
        raise UnsafeError("the model is not a plain variable")
    for name, argument in given.items():
        if name == "generator":
            yield from edits.as_first_positional(script, call, argument)
        elif argument.keyword is None and name != "x":
            yield edits.before(script, argument, f"{name}=")
