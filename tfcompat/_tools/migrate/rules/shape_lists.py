"""``shape.as_list()`` where Keras 3 has a plain tuple: in ``build``, and on Keras inputs."""

from __future__ import annotations

import functools
from typing import Iterator

import libcst as cst

from tfcompat._tools.migrate import edits, spelling
from tfcompat._tools.migrate.edits import Edit, Finding
from tfcompat._tools.migrate.project import Project
from tfcompat._tools.migrate.script import Script
from tfcompat._tools.migrate.symbolic import keras_tensors
from tfcompat._tools.migrate.tree import Node, root_of

_REMEDY = "This shape is a tuple in Keras 3. Make a tf.TensorShape of it."
_GET_SHAPES = ("build", "compute_output_shape")


def find(script: Script, project: Project) -> Iterator[Finding]:
    for node in script.attributes("as_list", "rank", "ndims", "num_elements"):
        shape = script.constant(node.value)
        is_of_tensor = isinstance(shape, cst.Attribute) and shape.attr.value == "shape"
        is_of_keras = is_of_tensor and shape.value in keras_tensors(script)
        if is_of_keras or _is_handed_in(script, node.value):
            yield edits.rewrite(script, node, _REMEDY, functools.partial(_plan, script, node.value))


def _is_handed_in(script: Script, shape: Node) -> bool:
    function = next(script.ancestors(shape, cst.FunctionDef), None)
    if function is None or function.name.value not in _GET_SHAPES:
        return False
    is_element = isinstance(shape, cst.Subscript) and isinstance(shape.value, cst.Name)
    targets = script.targets(root_of(shape)) if is_element or isinstance(shape, cst.Name) else []
    return bool(targets) and all(each in function.params.params[1:] for each in targets)


def _plan(script: Script, shape: Node) -> Iterator[Edit]:
    text, additions = spelling.spelled(script, shape, "tensorflow.TensorShape")
    yield from additions
    yield edits.before(script, shape, f"{text}(")
    yield edits.after(script, shape, ")")
