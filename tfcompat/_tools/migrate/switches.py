"""How scripts set environment variables and seeds, and ask for deterministic kernels."""

from __future__ import annotations

from typing import Any

import libcst as cst

from tfcompat._tools.migrate.project import Project
from tfcompat._tools.migrate.script import Script
from tfcompat._tools.migrate.tree import Node, literal

_CALLS = (
    r"tf\.config\.experimental\.enable_op_determinism|tfdeterminism\.patch"
    r"|fwd9m\.tensorflow\.enable_determinism"
)


def is_seeded(script: Script, project: Project) -> bool:
    """Whether it seeds any library."""
    return bool(
        script.calls(r".*\.(set_(random_)?seed|random\.seed|set_deterministic)|random\.seed")
    )


def key_of(script: Script, node: Node) -> Node:
    """The ``key`` of ``os.environ[key]``."""
    if isinstance(node, cst.Subscript) and script.name(node.value) == "os.environ":
        return getattr(node.slice[0].slice, "value", None)
    return None


def assignment(script: Script, statement: Node) -> tuple[Any, Node]:
    """The name and the value, if it sets an environment variable."""
    if not isinstance(statement, cst.Assign) or statement.targets[1:]:
        return None, None
    return literal(key_of(script, statement.targets[0].target)), statement.value


def is_switch(script: Script, statement: Node) -> bool:
    """Whether the statement turns op determinism on."""
    if isinstance(statement, cst.Expr):
        return script.is_call(statement.value, _CALLS)
    name, value = assignment(script, statement)
    return name == "TF_DETERMINISTIC_OPS" and str(literal(value)).lower() in ("1", "true")
