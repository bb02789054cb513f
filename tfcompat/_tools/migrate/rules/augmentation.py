"""Keras's random augmentation inside ``train_step``, which fails on a TPU (tf#53051)."""

from __future__ import annotations

from typing import Iterator

import libcst as cst

from tfcompat._tools.migrate import random_layers
from tfcompat._tools.migrate.edits import Finding
from tfcompat._tools.migrate.project import Project
from tfcompat._tools.migrate.script import Script

_MESSAGE = (
    "Keras's random augmentation may not compile for a TPU inside train_step. Use "
    "tfcompat.layers.RandomFlip and RandomRotation, or augment in the Dataset."
)


def find(script: Script, project: Project) -> Iterator[Finding]:
    for call in random_layers.applications(script):
        if any(each.name.value == "train_step" for each in script.ancestors(call, cst.FunctionDef)):
            yield Finding(call, _MESSAGE)
