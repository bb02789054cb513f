"""Recognise Keras's random augmentation."""

from __future__ import annotations

import libcst as cst

from tfcompat._tools.migrate.script import Script
from tfcompat._tools.migrate.tree import Node

_LAYER = r"(tf\.|tf_)?keras\.layers\.(experimental\.preprocessing\.)?Random[A-Z]\w+"


def applications(script: Script) -> list[Node]:
    """The calls that apply such a layer, or a model or function that holds one."""
    layers = script.calls(_LAYER)
    calls = script.all(cst.Call) if layers else []
    return [call for call in calls if call.args and _is_random(script, call.func, layers, ())]


def _is_random(script: Script, node: Node, layers: list[Node], seen: tuple[Node, ...]) -> bool:
    for value in script.values(node):
        if any(script.holds(value, layer) for layer in layers):
            return True
        # It may be another's name, or what a function of the script's has built.
        inner = value.func if isinstance(value, cst.Call) else value
        if inner is not node and inner not in seen and script.targets(inner):
            if _is_random(script, inner, layers, (*seen, inner)):
                return True
    return False
