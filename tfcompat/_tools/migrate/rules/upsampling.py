"""Nearest-neighbour ``UpSampling2D`` in a script that asks for deterministic kernels."""

from __future__ import annotations

from typing import Iterator

import libcst as cst

from tfcompat._tools.migrate import switches
from tfcompat._tools.migrate.edits import Finding
from tfcompat._tools.migrate.project import Project
from tfcompat._tools.migrate.script import Script
from tfcompat._tools.migrate.tree import arguments, literal

_MESSAGE = (
    "On a GPU, this layer's gradient varies or raises under determinism. Use "
    "tfcompat.layers.UpSampling2D."
)


def find(script: Script, project: Project) -> Iterator[Finding]:
    for call in script.calls(r"(tf\.|tf_)keras\.layers\.UpSampling2D"):
        how = (arguments(call, ["size", "data_format", "interpolation"]) or {}).get("interpolation")
        if (not how or literal(how.value) == "nearest") and project.anywhere(_is_deterministic):
            yield Finding(call, _MESSAGE)


def _is_deterministic(script: Script, project: Project) -> bool:
    ours = script.calls(r"tfcompat\.set_deterministic")
    return any("ops=False" not in script.text(call).replace(" ", "") for call in ours) or any(
        switches.is_switch(script, each) for each in script.all(cst.Expr, cst.Assign)
    )
