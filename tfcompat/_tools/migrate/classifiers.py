"""Recognise ``predict_classes``, and the kind of classifier that it is called on."""

from __future__ import annotations

import libcst as cst

from tfcompat._tools.migrate import models
from tfcompat._tools.migrate.script import Script, method_of
from tfcompat._tools.migrate.tree import Node, literal, value_of


def calls(script: Script) -> list[Node]:
    """Those of it and of ``predict_proba`` on Keras's models."""
    own = {each.name.value for each in script.all(cst.FunctionDef)}
    found = []
    for call in script.method_calls(*{"predict_classes", "predict_proba"} - own):
        known = models.is_model(script, call.func.value)
        is_likely = known is None and method_of(call) == "predict_classes"
        if known or is_likely or models.is_compiled(script, call.func.value):
            found.append(call)
    return found


def has_several_outputs(script: Script, model: Node) -> bool | None:
    """Whether the last axis is longer than 1. ``None`` if the script does not tell."""
    methods = [script.call_on(use) for use in script.uses(model)]
    losses = [value_of(call, "loss", 1) for call in methods if method_of(call) == "compile"]
    if losses and all(each and "categorical" in script.text(each).lower() for each in losses):
        return True
    values = script.values(model)
    if len(values) > 1 or not script.is_call(values[0], r"tf\.keras\.(models\.)?Sequential"):
        return None
    listed = getattr(value_of(values[0], "layers", 0), "elements", ())
    added = [call for call in methods if method_of(call) == "add"]
    if any(script.block(call) is not script.block(values[0]) for call in added[-2:]):
        return None
    layers = [*(each.value for each in listed), *(value_of(call, "layer", 0) for call in added)]
    shaping = [n for n in layers if not script.is_call(n, r".*\.layers\.(Activation|Softmax)")]
    if not (shaping and script.is_call(shaping[-1], r"tf\.keras\.layers\.Dense")):
        return None
    units = literal(script.constant(value_of(shaping[-1], "units", 0)))
    return units > 1 if isinstance(units, int) else None
