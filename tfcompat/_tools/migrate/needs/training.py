"""Old ways to compile, to feed and to watch a model."""

from __future__ import annotations

import re
from typing import Iterator

import libcst as cst

from tfcompat._tools.migrate import classifiers, models
from tfcompat._tools.migrate.script import Script, method_of
from tfcompat._tools.migrate.tree import Node, argument, literal, value_of

_FEEDING = ("fit", "evaluate", "predict", "train_on_batch", "test_on_batch", "predict_classes")


def frozen_after_compile(script: Script) -> Iterator[Node]:
    """``trainable`` changes while a compiled model is still to be trained."""
    compiles = [call for call in script.method_calls("compile") if not script.callee(call)]
    changes = [node for node in script.attributes("trainable") if node in script.targets(node)]
    in_turns = len(compiles) > 1 and script.method_calls("train_on_batch")
    for node in changes:
        earlier = {script.text(c.func) for c in compiles if script.span(c) < script.span(node)}
        later = {script.text(c.func) for c in compiles if script.span(c) > script.span(node)}
        for method in earlier - later:
            trainer = re.escape(method[: -len(".compile")])
            if re.search(
                rf"\b{trainer}\.(fit|train)|\({trainer},", script.source[script.span(node)[0] :]
            ):
                yield node
        if in_turns:
            yield node


def reset_states(script: Script) -> Iterator[Node]:
    """Its calls, and its definition in a metric."""
    for call in script.method_calls("reset_states"):
        if not (script.may_use("2.5") and models.is_metric(script, call.func.value)):
            yield call
    yield from (n.name for n in script.all(cst.FunctionDef) if n.name.value == "reset_states")


def predict_classes(script: Script) -> Iterator[Node]:
    """Those whose result depends on a shape that the script does not show."""
    for call in classifiers.calls(script):
        is_known = classifiers.has_several_outputs(script, call.func.value) is not None
        if method_of(call) == "predict_classes" and not is_known:
            yield call


def compiled_parts(script: Script) -> list[Node]:
    """Keras 3 has them in name, but logs other numbers."""
    return script.attributes("compiled_loss", "compiled_metrics")


def metrics_names(script: Script) -> list[Node]:
    """Keras 3 has one name there for all compiled metrics."""
    return script.attributes("metrics_names")


def loose_compile(script: Script) -> Iterator[Node]:
    """One metric without a list, one list for several outputs, or ``sample_weight_mode=``."""
    outputs = [
        value_of(call, "outputs", 1) for call in script.calls(r"tf\.keras\.(models\.)?Model")
    ]
    has_several = any(len(getattr(script.constant(each), "elements", ())) > 1 for each in outputs)
    for call in script.method_calls("compile"):
        if literal(value_of(call, "sample_weight_mode")):
            yield call
        metrics = script.constant(value_of(call, "metrics", 2))
        if (
            isinstance(metrics, cst.SimpleString)
            or script.is_call(metrics, r"tf\..+")
            or script.name(metrics)
            or (has_several and isinstance(metrics, cst.List))
        ):
            yield metrics


def loose_data(script: Script) -> Iterator[Node]:
    """Python's lists of numbers, generators of lists, and ``steps_per_epoch=n / size``."""
    for call in script.method_calls(*_FEEDING):
        if not models.is_likely_model(script, call.func.value):
            continue
        for data in (value_of(call, "x", 0), value_of(call, "y", 1)):
            values = script.values(data)
            if any(_is_list_of_numbers(script, each) or _is_zip(script, each) for each in values):
                yield data
        for name in ("steps_per_epoch", "validation_steps", "steps"):
            steps = script.constant(value_of(call, name))
            text = script.text(steps) if steps else ""
            if re.search(r"(?<!/)/(?!/)", text) and not re.match(r"int\(|math\.", text):
                yield steps
    for node in script.all(cst.Yield, cst.Return):
        function = next(script.ancestors(node, cst.FunctionDef), None)
        if isinstance(node, cst.Yield) or (function and function.name.value == "__getitem__"):
            parts = [each.value for each in getattr(node.value, "elements", ())]
            if parts[1:] and any(
                isinstance(script.constant(n), cst.List) for n in [node.value, *parts]
            ):
                yield node


def _is_zip(script: Script, node: Node) -> bool:
    return isinstance(node, cst.Call) and script.text(node.func) in ("zip", "iter", "map")


def _is_list_of_numbers(script: Script, node: Node) -> bool:
    if not isinstance(node, cst.List):
        return isinstance(node, cst.ListComp) or method_of(node) == "tolist"
    first = script.constant(node.elements[0].value) if node.elements else None
    return first is None or isinstance(
        first, (cst.BaseNumber, cst.UnaryOperation, cst.List, cst.SimpleString)
    )


def guessed_direction(script: Script) -> Iterator[Node]:
    """Keras 3 refuses to guess whether a metric that it does not know should rise."""
    for call in script.calls(
        r"tf\.keras\.callbacks\.(EarlyStopping|ReduceLROnPlateau|ModelCheckpoint)"
    ):
        monitor = value_of(call, "monitor", 1 if "Checkpoint" in script.callee(call) else 0)
        name = re.sub("^val_", "", str(literal(script.constant(monitor))))
        is_given = argument(call, "mode") and literal(value_of(call, "mode")) != "auto"
        compiled = " ".join(map(script.text, script.method_calls("compile")))
        is_known = name == "loss" or (
            "acc" in name and re.search(f"[\"']{re.escape(name)}[\"']", compiled)
        )
        if monitor and not is_given and not is_known:
            yield monitor


def backend_functions(script: Script) -> list[Node]:
    """``function`` is gone, and the others fail on Keras 3's variables."""
    return script.calls(r"tf\.keras\.backend\.(function|set_value|batch_set_value)")
