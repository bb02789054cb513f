"""For each type of op that we know: which layouts it can take, and which it then gives.

An op without a rule gets all of its inputs whole, which is always right.
"""

from __future__ import annotations

from tfcompat._steps.replicas.rows.layouts import WHOLE, is_whole
from tfcompat._steps.replicas.rows.node import Node, Plan
from tfcompat._steps.replicas.rows.rules import (
    axes,
    effects,
    elementwise,
    lists,
    networks,
    picking,
    reductions,
    reshaping,
    sizes,
)

_PARTS = (axes, effects, elementwise, lists, networks, picking, reductions, reshaping)
RULES = {kind: rule for part in _PARTS for kind, rule in part.RULES.items()}
#: These ops have no state, and yet their results are more than a function of whole inputs.
_ALWAYS_ASKED = frozenset((*effects.RULES, *lists.RULES, "Identity", "IdentityN"))


def plan_for(node: Node, stateful: bool) -> Plan:
    """How an op runs. Branches, loops and calls are planned in ``nested``."""
    if not (stateful or node.kind in _ALWAYS_ASKED) and all(map(is_whole, node.layouts)):
        return node.as_it_is(WHOLE)
    rule = RULES.get(node.kind)
    plan = sizes.plan(node) or (rule and rule(node))
    return plan or (effects.unknown_effect(node) if stateful else node.plan({}, WHOLE))
