"""One random layer that is applied to an image, and then to its mask."""

from __future__ import annotations

import re
from typing import Iterator

from tfcompat._tools.migrate import random_layers
from tfcompat._tools.migrate.edits import Finding
from tfcompat._tools.migrate.project import Project
from tfcompat._tools.migrate.script import Script

#: Two views of one image, as in contrastive learning, are meant to differ.
_OF_A_MASK = re.compile(r"mask|label|seg|target|annot|^y(\b|_)", re.IGNORECASE)
_MESSAGE = (
    "This layer draws anew for the mask, which then no longer matches its image. Call one of "
    "tfcompat.layers on (image, mask)."
)


def find(script: Script, project: Project) -> Iterator[Finding]:
    images, masks = set(), []
    for call in random_layers.applications(script):
        use = script.block(call), script.variable(call.func) or call
        if _OF_A_MASK.search(script.text(call.args[0].value)):
            masks.append((call, use))
        else:
            images.add(use)
    yield from (Finding(call, _MESSAGE) for call, use in masks if use in images)
