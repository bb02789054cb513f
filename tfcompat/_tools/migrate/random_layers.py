"""Recognise Keras's random augmentation."""

from __future__ import annotations

import libcst as cst

from tfcompat._tools.migrate.script import Script
from tfcompat._tools.migrate.tree import Node

_LAYER = r"(tf\.|tf_)keras\.layers\.(experimental\.preprocessing\.)?Random[A-Z]\w+"


def applications(script: Script) -> list[Node]:
    """The calls that apply such a layer, or a model or function that holds one."""
    calls = script.all(cst.Call) if script.calls(_LAYER) else []
    return [call for call in calls if call.args and _is_random(script, call.func)]


def _is_random(script: Script, node: Node) -> bool:
    def holds_one(value: Node) -> bool:
        # It may be another's name, or what a function of the script's has built.
        inner = value.func if isinstance(value, cst.Call) else value
        is_named = inner is not node and script.targets(inner)
        return bool(script.calls(_LAYER, within=value) or (is_named and _is_random(script, inner)))

    key = "is random", script.variable(node) if script.targets(node) else node
    return script.remembered(key, lambda: any(map(holds_one, script.values(node))), False)
