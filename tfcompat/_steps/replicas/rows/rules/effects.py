"""Ops that read or change variables, call Python, or report to the user."""

from __future__ import annotations

from tfcompat._errors import UnsupportedError
from tfcompat._steps.replicas.rows.layouts import FIRST, SUM, WHOLE, Handle, Layout, Spread, Unknown
from tfcompat._steps.replicas.rows.node import Node, Plan, table
from tfcompat._steps.replicas.rows.rules.elementwise import SUMS

PYTHON = ("EagerPyFunc", "PyFunc", "PyFuncStateless")
SUMMARIES = tuple(
    f"Write{kind}Summary" for kind in ("", "Audio", "Histogram", "Image", "RawProto", "Scalar")
)
#: Ops that take a resource and leave it as it is. The arrays belong to the step.
_READING = (
    *("ReadVariableOp", "ResourceGather", "ResourceGatherNd", "VariableShape", "TensorArray"),
    *("VarIsInitializedOp", "IsVariableInitialized", "LookupTableFind", "LookupTableSize"),
    *("LookupTableExport", "Identity", "Enter", "RefEnter", "Switch", "RefSwitch", "TPUReplicated"),
    *("DisableCopyOnRead", "Write"),
)


def written_by(node: Node) -> list[Handle]:
    """The resources that an op may change."""
    if node.kind.startswith(_READING):
        return []
    return [each for each in node.layouts if isinstance(each, Handle)]


def unknown_effect(node: Node) -> Plan:
    """An op with state gives equal results from equal copies. Without any, it draws by itself."""
    has_resource = any(isinstance(each, Handle) for each in node.layouts)
    return node.plan({}, WHOLE if has_resource else FIRST)


def _read(node: Node) -> Plan:
    layout = node.layouts[0]
    return node.as_it_is(layout.holds or WHOLE if isinstance(layout, Handle) else layout)


def _assign(node: Node) -> Plan:
    is_tally = getattr(node.layouts[0], "holds", None) is SUM
    return node.plan({0: None, 1: SUM if is_tally else WHOLE}, WHOLE)


def _same_everywhere(node: Node) -> Plan:
    return node.as_it_is(WHOLE)


def _check(node: Node) -> Plan:
    """What must hold for all rows holds on each replica. The other inputs are for the message."""
    local = node.layouts[0] is Spread.ALL or isinstance(node.layouts[0], Unknown)
    return Plan([None if local else WHOLE, *[None] * len(node.inputs[1:])], [WHOLE])


def _observe(node: Node) -> Plan:
    """Each replica shows its own rows, and whole sums. Python may do anything with them."""
    wanted: list[Layout | None] = [WHOLE if each in SUMS else None for each in node.layouts]
    return Plan(wanted, [Unknown(None)])


def _format(node: Node) -> Plan:
    return _observe(node)._replace(outputs=[Unknown(None, auxiliary=True)])


def _summary(node: Node) -> Plan:
    return node.plan({0: None}, WHOLE)


def _collective(node: Node) -> Plan:
    raise UnsupportedError(
        f"The step uses the op {node.kind}, but it runs as on one device, where there is nothing "
        "to exchange. Use the replica context's all_reduce or all_gather, or run_replica."
    )


RULES = table(
    (_read, "ReadVariableOp"),
    (_assign, "AssignVariableOp AssignAddVariableOp AssignSubVariableOp"),
    (
        _same_everywhere,
        "VarHandleOp VariableV2 VariableShape VarIsInitializedOp TPUReplicatedInput",
    ),
    (_same_everywhere, "HashTableV2 MutableHashTableV2 SummaryWriter StatelessRandomGetAlg"),
    (_check, "Assert"),
    (_observe, " ".join(PYTHON)),
    (_format, "StringFormat PrintV2"),
    (_summary, " ".join(SUMMARIES)),
    (_collective, "AllToAll CollectivePermute CrossReplicaSum"),
)
