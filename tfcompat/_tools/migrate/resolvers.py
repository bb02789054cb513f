"""What both kinds of TPU set-up share: the resolver, and the calls that take it."""

from __future__ import annotations

from typing import Iterator

import libcst as cst

from tfcompat._tools.migrate import edits
from tfcompat._tools.migrate.edits import Edit
from tfcompat._tools.migrate.project import Project
from tfcompat._tools.migrate.script import Script, UnsafeError
from tfcompat._tools.migrate.tree import Node, arguments, is_none, literal

RESOLVER = r"tf\..*\.TPUClusterResolver(\.connect)?"
CONVERSION = r"tf\.contrib\.tpu\.(.*\.)?(keras_to_tpu_model|tpu_model)"
CONVERSION_STRATEGY = r"tf\.contrib\.tpu\.(.*\.)?TPUDistributionStrategy"
#: The parts of ``tf.contrib`` that the rules for TPUs replace.
OF_CONTRIB = (
    r"tf\.contrib(\.(tpu|distribute|cluster_resolver))?|tf\.contrib\..*\.(TPUClusterResolver"
    r"|keras_to_tpu_model|tpu_model|TPU(Distribution)?Strategy|initialize_tpu_system|keras_support)"
)
OUR_STRATEGY = 'tfcompat.get_strategy("tpu")'
_STARTING = r"tfcompat\.connect_tpu|tf\..*\.(TPUStrategy|TPUClusterResolver\.connect)"
_ADDRESS = ("tpu", "zone", "project")


def uses_tpu(script: Script, project: Project) -> bool:
    """Whether it starts a TPU, by TensorFlow's calls or by ours."""
    choices = script.calls(r"tfcompat\.(get_strategy|strategy_scope)")
    devices = [literal(each.value) for call in choices for each in call.args]
    return "tpu" in devices or bool(script.calls(_STARTING))


def address(resolver: Node) -> dict[str, Node]:
    """Its arguments, if ``connect_tpu`` has them all."""
    given = arguments(resolver, _ADDRESS)
    if given is None or given.keys() - set(_ADDRESS):
        raise UnsafeError("connect_tpu takes only tpu, zone and project")
    return given


def as_connection(script: Script, resolver: Node) -> Iterator[Edit]:
    """Make it a call of ``connect_tpu``."""
    yield edits.replace(script, resolver.func, "tfcompat.connect_tpu")
    for name, argument in address(resolver).items():
        if name != "tpu" and not argument.keyword:
            yield edits.before(script, argument, f"{name}=")
        elif name == "tpu" and literal(argument.value) == "":
            yield edits.replace(script, argument.value, "None")
        elif name == "tpu" and _may_be_empty(script, argument.value):
            yield edits.after(script, argument.value, " or None")


def _may_be_empty(script: Script, node: Node) -> bool:
    # To TensorFlow, an empty name means the TPU that is at hand.
    return not all(
        is_none(value)
        or literal(value)
        or isinstance(value, (cst.BinaryOperation, cst.FormattedString))
        for value in script.values(node)
    )
