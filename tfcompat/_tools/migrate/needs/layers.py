"""Old ways to write layers, and to wire them."""

from __future__ import annotations

import re
from typing import Iterator

import libcst as cst

from tfcompat._tools.migrate import models
from tfcompat._tools.migrate.script import Script
from tfcompat._tools.migrate.symbolic import KerasTensors
from tfcompat._tools.migrate.tree import Node, argument, value_of

_OP = r"tf\.(keras\.backend\.(?!int_shape|function|is_keras_tensor)|(?!keras\.|TensorShape)).+"
_LAYER = r"tf\.keras\.layers\.[A-Z]\w+"


def ops_on_inputs(script: Script) -> Iterator[Node]:
    """``tf.square(x)``, for an ``x`` that comes from ``Input``."""
    ops = script.calls(_OP)
    tensors = KerasTensors(script) if ops or script.attributes("get_shape") else ()
    yield from (call for call in ops if any(each.value in tensors for each in call.args))
    yield from (node for node in script.attributes("get_shape") if node.value in tensors)


def added_losses(script: Script) -> Iterator[Node]:
    """Keras 3 keeps only ``self.add_loss(tensor)`` within ``call``."""
    yield from script.method_calls("add_metric")
    for call in script.method_calls("add_loss"):
        function = next(script.ancestors(call, cst.FunctionDef), None)
        is_setup = function is None or function.name.value in ("__init__", "build")
        is_lazy = isinstance(value_of(call, "losses", 0), cst.Lambda)
        if is_setup or is_lazy or script.text(call.func.value) != "self":
            yield call


def bare_variables(script: Script) -> Iterator[Node]:
    """Those that a layer or a model makes."""
    for call in script.calls(r"tf\.(Variable|keras\.backend\.(variable|zeros|ones))"):
        is_kept = script.callee(call) == "tf.Variable" or isinstance(
            script.target_of(call), cst.Attribute
        )
        if is_kept and any(_may_be_layer(script, n) for n in script.ancestors(call, cst.ClassDef)):
            yield call


def _may_be_layer(script: Script, owner: Node) -> bool:
    bases = [script.name(each.value) or script.text(each.value) for each in owner.bases]
    return any(
        not re.search(r"object|tf\.Module|\.(callbacks|metrics|optimizers)\.", n) for n in bases
    )


def named_weights(script: Script) -> Iterator[Node]:
    """``add_weight("name", shape)``."""
    for call in script.method_calls("add_weight", "add_variable"):
        first, shape = value_of(call, "", 0), value_of(call, "shape")
        if (
            (first and not isinstance(script.constant(first), (cst.Tuple, cst.List)))
            or isinstance(shape, cst.Integer)
            or _has_slash(script, call)
        ):
            yield call


def references(script: Script) -> Iterator[Node]:
    """``weight.ref()``, in a script that reads a model's weights."""
    if script.attributes("trainable_variables", "trainable_weights", "variables", "weights"):
        yield from (call for call in script.method_calls("ref") if not call.args)


def _has_slash(script: Script, call: Node) -> bool:
    name = value_of(call, "name")
    texts = script.all(cst.SimpleString, cst.FormattedStringText, within=name) if name else ()
    return any("/" in each.value for each in texts)


def old_arguments(script: Script) -> Iterator[Node]:
    """``batch_input_shape=``, ``weights=``, a slash in a name, and a float as units."""
    needs_build = script.calls(r".*\.plot_model") or script.method_calls(
        "count_params", "set_weights"
    )
    for call in script.all(cst.Call):
        names = ["batch_input_shape"]
        if script.is_call(call, _LAYER):
            kind = script.callee(call).rpartition(".")[2]
            names += ["dynamic"] + ["batch_size"] * (not kind.startswith("Input"))
            names += ["input_length"] * bool(needs_build) if kind == "Embedding" else ["weights"]
            units = script.constant(value_of(call, "units", 0)) if kind == "Dense" else None
            is_float = isinstance(units, cst.Float) or isinstance(
                getattr(units, "operator", None), cst.Divide
            )
            if is_float or _has_slash(script, call):
                yield call
        yield from filter(None, (argument(call, name) for name in names))
    for call in script.calls(r"tf\.keras\.(layers\.)?Input"):
        shape = value_of(call, "shape", 0)
        if shape and shape.lpar and isinstance(shape, (cst.Name, cst.Attribute)):
            if script.constant(shape) is shape:  # ``(size)`` lacks its comma, unless it is a tuple.
                yield shape


def positional_training(script: Script) -> Iterator[Node]:
    """``def call(self, x, training)``, and ``layer(x, training)``."""
    methods = [each for each in script.all(cst.FunctionDef) if each.name.value == "call"]
    for method in methods:
        for parameter in method.params.params[2:]:
            if parameter.name.value in ("training", "mask") and parameter.default is None:
                yield parameter
    for call in script.all(cst.Call) if methods else ():
        flags = [script.text(each.value) for each in call.args[1:] if not each.keyword]
        is_function = any(isinstance(each, cst.FunctionDef) for each in script.targets(call.func))
        is_instance = script.targets(call.func) and not (is_function or script.callee(call))
        if is_instance or isinstance(call.func, cst.Subscript):
            if any(re.fullmatch(r"True|False|\w*train\w*", flag) for flag in flags):
                yield call


def ends_and_shapes(script: Script) -> Iterator[Node]:
    """``layer.output_shape``, and the ``input`` and ``output`` of a ``Sequential``."""
    for node in script.attributes("output_shape", "input_shape", "get_output_at", "get_input_at"):
        if script.text(node.value) not in ("self", "args", "FLAGS", "config"):
            if not models.is_model(script, node.value) and not script.targets(node):
                yield node
    if script.calls(
        r"tf\.keras\.models\.load_model|tfcompat\.load_model|tf\.keras\.(models\.)?Sequential"
    ):
        for node in script.attributes("input", "output"):
            values = script.values(node.value)
            is_functional = all(
                script.is_call(n, r"tf\.keras\.((models\.)?Model|applications\..+)") for n in values
            )
            if models.is_likely_model(script, node.value) and not is_functional:
                yield node


def built_by_hand(script: Script) -> Iterator[Node]:
    """``model.build(shape)``, which in Keras 3 builds no inner layers."""
    for call in script.method_calls("build"):
        model = call.func.value
        is_own = not any(map(script.callee, script.values(model)))
        if call.args and is_own and models.is_likely_model(script, model):
            yield call
