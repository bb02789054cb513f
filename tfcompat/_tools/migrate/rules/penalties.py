"""``l1_l2``, whose two factors were 0.01 by default and are 0 in Keras 3."""

from __future__ import annotations

from typing import Iterator

import libcst as cst

from tfcompat._tools.migrate.edits import Edit, Finding
from tfcompat._tools.migrate.project import Project
from tfcompat._tools.migrate.script import Script
from tfcompat._tools.migrate.tree import arguments

_MESSAGE = "The factors of l1_l2 were 0.01 by default, and are 0 in Keras 3."
_FACTORS = ("l1", "l2")


def find(script: Script, project: Project) -> Iterator[Finding]:
    for node in script.references():
        if script.name(node) != "tf.keras.regularizers.l1_l2" or script.target_of(node):
            continue
        call = script.parent(node)
        given = arguments(call, _FACTORS) if isinstance(call, cst.Call) else None
        if given is None:
            yield Finding(node, f"{_MESSAGE} Pass both.")
        elif given.keys() < set(_FACTORS):
            place = script.span(call.args[-1] if given else call.whitespace_before_args)[1]
            missing = ", ".join(f"{name}=0.01" for name in _FACTORS if name not in given)
            yield Finding(node, _MESSAGE, [Edit(place, place, ", " * bool(given) + missing)])
