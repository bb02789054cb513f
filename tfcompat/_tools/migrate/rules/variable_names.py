"""An environment variable's name with a stray space, which nothing then reads."""

from __future__ import annotations

from typing import Iterator

import libcst as cst

from tfcompat._tools.migrate import switches
from tfcompat._tools.migrate.edits import Finding
from tfcompat._tools.migrate.project import Project
from tfcompat._tools.migrate.script import Script
from tfcompat._tools.migrate.tree import literal


def find(script: Script, project: Project) -> Iterator[Finding]:
    calls = script.calls(r"os\.(getenv|putenv|environ\.(get|setdefault|pop))")
    keys = [call.args[0].value for call in calls if call.args]
    for key in [*keys, *(switches.key_of(script, each) for each in script.all(cst.Subscript))]:
        name = literal(key)
        if isinstance(name, str) and name != "".join(name.split()):
            meant = "".join(name.split())
            yield Finding(key, f"{name!r} has a stray space, and so no effect. Write {meant!r}.")
