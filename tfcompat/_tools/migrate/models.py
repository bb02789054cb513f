"""Recognise Keras models, and turn their ``fit``, ``evaluate`` and ``predict`` into ours."""

from __future__ import annotations

import inspect
import re
from typing import Iterator

import libcst as cst

import tfcompat
from tfcompat._tools.migrate import edits
from tfcompat._tools.migrate.edits import Edit
from tfcompat._tools.migrate.script import Script, UnsafeError, imported, method_of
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
OPTIMIZER = r"(tf\.(keras\.)?|(tf_)?keras\.)optimizers\.[A-Z]\w+"
_MODEL = r"tf\.keras\.((models\.)?(Model|Sequential)|models\.\w+|applications\..+)"
_OTHER_KERAS = r"(keras|tf_keras|tf\.python\.keras)(\.|$)"
_OF_THE_WORKERS = {"workers", "use_multiprocessing", "max_queue_size"}


def is_model(script: Script, node: Node, seen: tuple[Node, ...] = ()) -> bool | None:
    """Whether it is a ``tf.keras`` model. ``None`` if the script does not tell."""
    values = [value for value in script.values(node) if value not in seen]
    answers = {_gives_model(script, value, (*seen, *values)) for value in values}
    return False if False in answers else True if answers == {True} else None


def _gives_model(script: Script, value: Node, seen: tuple[Node, ...]) -> bool | None:
    if isinstance(value, cst.Name) and script.target_of(value):
        return is_model(script, value, seen)
    if not isinstance(value, cst.Call):
        return None
    name = script.callee(value)
    if name == "tfcompat.load_model":
        return True
    if re.match(r"(tf|sklearn|torch|xgboost|lightgbm|gensim)\.|" + _OTHER_KERAS, name):
        return bool(re.fullmatch(_MODEL, name))
    answers: set[bool | None] = set()
    for definition in script.targets(value.func):
        if isinstance(definition, cst.ClassDef):
            answers.add(any(re.fullmatch(_MODEL, script.name(b.value)) for b in definition.bases))
        elif isinstance(definition, cst.FunctionDef):
            returned = [each.value for each in script.all(cst.Return, within=definition)]
            answers |= {is_model(script, each, seen) for each in returned if each}
    return answers.pop() if len(answers) == 1 else None


def uses_other_keras(script: Script) -> bool:
    """Whether it imports a Keras that on some releases is not ``tf.keras``."""
    return any(
        re.match(_OTHER_KERAS, name if script.is_ignored(statement) else script.public(name))
        for statement in script.all(cst.Import, cst.ImportFrom)
        for _, _, name in imported(statement)
    )


def has_tensorflow(script: Script) -> bool:
    """Whether it imports or calls any part of TensorFlow."""
    names = [name for _, name in script.imports()] + list(map(script.name, script.references()))
    return any(name.partition(".")[0] == "tf" for name in names)


def _has_keras(script: Script) -> bool:
    names = [name for _, name in script.imports()]
    return any(name.startswith("tf.keras") for name in names) or bool(script.calls(r"tf\.keras.*"))


def is_compiled(script: Script, model: Node) -> bool:
    """Whether the script calls ``compile`` on that variable."""
    return any(method_of(script.call_on(use)) == "compile" for use in script.uses(model))


def is_metric(script: Script, node: Node) -> bool:
    """Whether it is always one of Keras's own metrics."""
    return all(script.is_call(each, r"tf\.(keras\.)?metrics\.\w+") for each in script.values(node))


def has_workers(call: Node) -> bool:
    """Whether it passes an argument about workers, which Keras 3 refuses."""
    return any(each.keyword and each.keyword.value in _OF_THE_WORKERS for each in call.args)


def function_for(call: Node) -> str:
    """The name of ours that takes its place."""
    return f"{method_of(call).partition('_')[0]}_dataset"


def as_ours_if_keras(script: Script, call: Node) -> Iterator[Edit]:
    """``as_ours``, for a call on something that the script may not show to be a model."""
    if not is_model(script, call.func.value):
        if uses_other_keras(script):
            raise UnsafeError("tfcompat needs a model of tf.keras; import Keras from tensorflow")
        is_likely = is_compiled(script, call.func.value) or method_of(call).endswith("_generator")
        if not (is_likely and _has_keras(script)):
            raise UnsafeError("it cannot be told whether this is a model of tf.keras")
    yield from as_ours(script, call)


def as_ours(script: Script, call: Node) -> Iterator[Edit]:
    """The edits for one call of ``METHODS``. The arguments keep their text and their layout."""
    script.require_default_mode()
    function, model = function_for(call), call.func.value
    given = arguments(call, METHODS[method_of(call)].split())
    if not given:
        raise UnsafeError("its arguments cannot be told apart; pass them by name")
    if not is_plain(model) or model.lpar or script.text(model) == "self":
        raise UnsafeError("the model is not a plain variable")
    if any(each.name.value == method_of(call) for each in script.all(cst.FunctionDef)):
        raise UnsafeError(f"the script defines a {method_of(call)} of its own")
    known = {"generator", *inspect.signature(getattr(tfcompat, function)).parameters}
    for name in given.keys() - known:
        raise UnsafeError(f"{function} has no {name}=")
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


def as_plain_method(script: Script, call: Node) -> Iterator[Edit]:
    """``fit`` for ``fit_generator``, and so on. It takes a generator on every ``tf.keras``."""
    method = method_of(call)
    given = arguments(call, METHODS[method].split())
    if any(each.name.value == method for each in script.all(cst.FunctionDef)):
        raise UnsafeError(f"the script defines a {method} of its own")
    if uses_other_keras(script):
        raise UnsafeError("tfcompat needs a model of tf.keras; import Keras from tensorflow")
    if not given:
        raise UnsafeError("its arguments cannot be told apart; pass them by name")
    known = {"generator", *inspect.signature(getattr(tfcompat, function_for(call))).parameters}
    for name in given.keys() - known:
        raise UnsafeError(f"{method.partition('_')[0]} has no {name}=")
    yield edits.replace(script, call.func.attr, method.partition("_")[0])
    for name, argument in given.items():
        if name == "generator":
            yield edits.replace(script, argument.keyword, "x")
        elif argument.keyword is None and name != "x":
            yield edits.before(script, argument, f"{name}=")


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
