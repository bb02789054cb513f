"""Recognise Keras's models."""

from __future__ import annotations

import re

import libcst as cst

from tfcompat._tools.migrate.project import Project
from tfcompat._tools.migrate.scopes import Variable
from tfcompat._tools.migrate.script import Script, UnsafeError, method_of
from tfcompat._tools.migrate.tree import Node

_MODEL = r"tf\.keras\.((models\.)?(Model|Sequential)|models\.\w+|applications\..+)"


def is_model(script: Script, node: Node) -> bool | None:
    """Whether it is a model of ``keras`` or ``tf.keras``. ``None`` if the script does not tell."""

    def tell() -> bool | None:
        answers = {_gives_model(script, value) for value in script.values(node)}
        return False if False in answers else True if answers == {True} else None

    return script.remembered(("is model", script.variable(node) or node), tell)


def _gives_model(script: Script, value: Node) -> bool | None:
    if isinstance(value, cst.Name) and script.target_of(value):
        return is_model(script, value)
    if isinstance(value, cst.IfExp):
        answers = {is_model(script, value.body), is_model(script, value.orelse)}
        return answers.pop() if len(answers) == 1 else None
    if not isinstance(value, cst.Call):
        return None
    name = script.callee(value)
    if name == "tfcompat.load_model":
        return True
    if re.match(r"(tf|tf_keras|sklearn|torch|xgboost|lightgbm|gensim)\.", name):
        return bool(re.fullmatch(_MODEL, name))
    key = "makes model", script.variable(value.func) or value
    return script.remembered(key, lambda: _makes_model(script, value.func))


def _makes_model(script: Script, function: Node) -> bool | None:
    answers: set[bool | None] = set()
    for definition in script.targets(function):
        if isinstance(definition, cst.ClassDef):
            bases = [script.name(base.value) for base in definition.bases]
            is_open = not all(name.startswith("tf.") for name in bases)
            answers.add(
                any(re.fullmatch(_MODEL, name) for name in bases) or (None if is_open else False)
            )
        elif isinstance(definition, cst.FunctionDef):
            returned = [each.value for each in script.all(cst.Return, within=definition)]
            answers |= {is_model(script, each) for each in returned if each}
    return answers.pop() if len(answers) == 1 else None


def is_compiled(script: Script, model: Node) -> bool:
    """Whether the script calls ``compile`` on that variable."""

    def compiled() -> set[Variable | None]:
        return {script.variable(call.func.value) for call in script.method_calls("compile")} - {
            None
        }

    return script.variable(model) in script.remembered("compiled", compiled)


def is_likely_model(script: Script, node: Node) -> bool:
    """Whether it is made as a model, or compiled as one."""
    return bool(is_model(script, node) or is_compiled(script, node))


def require_model(script: Script, project: Project, call: Node) -> None:
    """Refuse a call on something that may be no model of Keras's."""
    model = call.func.value
    if script.calls(r"tf_keras\..+"):
        raise UnsafeError("tfcompat needs a model of tf.keras; import Keras from tensorflow")
    is_likely = is_compiled(script, model) or method_of(call).endswith("_generator")
    if not (is_model(script, model) or (is_likely and project.uses_keras())):
        raise UnsafeError("it cannot be told whether this is a model of Keras's")
