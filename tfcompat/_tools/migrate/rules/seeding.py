"""TensorFlow's seed without Python's. From 2.10 on, Keras takes its seeds from the latter."""

from __future__ import annotations

from typing import Iterator

from tfcompat._tools.migrate.edits import Finding
from tfcompat._tools.migrate.project import Project
from tfcompat._tools.migrate.script import Script

_MESSAGE = (
    "From 2.10 on, this alone does not make Keras repeat. tfcompat.set_deterministic does, but it "
    "draws other numbers than this seed gives now."
)


def find(script: Script, project: Project) -> Iterator[Finding]:
    if project.uses_keras() and not project.anywhere(_seeds_keras):
        for call in script.calls(r"tf\.(random\.)?set_(random_)?seed")[:1]:
            yield Finding(call, _MESSAGE)


def _seeds_keras(script: Script, project: Project) -> bool:
    return bool(
        script.calls(r"random\.seed|tf\.keras\.utils\.set_random_seed|tfcompat\.set_deterministic")
    )
