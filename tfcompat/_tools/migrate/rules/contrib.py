"""What remains of ``tf.contrib``."""

from __future__ import annotations

import re
from typing import Iterator

import libcst as cst

from tfcompat._tools.migrate.edits import Finding
from tfcompat._tools.migrate.script import Script

_CONTRIB = re.compile(r"tf\.contrib\b")
_MESSAGE = "{} is gone from 2.0 on. Look for its successor in tf, tf.keras or tf.compat.v1."


def find(script: Script) -> Iterator[Finding]:
    for node in script.all(cst.Name, cst.Attribute):
        is_whole = not isinstance(script.parent(node), cst.Attribute)
        if is_whole and _CONTRIB.match(script.name(node)):
            if not any(script.ancestors(node, cst.Import, cst.ImportFrom)):
                yield Finding(node, _MESSAGE.format(script.name(node)))
    for alias, name in script.imports():
        if _CONTRIB.match(name) and not script.is_used(alias):
            yield Finding(alias, _MESSAGE.format(name))
