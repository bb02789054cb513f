"""One random layer that is applied to an image, and then to its mask."""

from __future__ import annotations

import re
from typing import Iterator

from tfcompat._tools.migrate import random_layers
from tfcompat._tools.migrate.edits import Finding
from tfcompat._tools.migrate.script import Script

#: Two views of one image, as in contrastive learning, are meant to differ.
_OF_A_MASK = re.compile(r"mask|label|seg|target|annot|^y(\b|_)", re.IGNORECASE)
_MESSAGE = (
    "This layer draws anew for the mask, which then no longer matches its image. Call one of "
    "tfcompat.layers on (image, mask)."
)


def find(script: Script) -> Iterator[Finding]:
    calls = random_layers.applications(script)
    masks = [call for call in calls if _OF_A_MASK.search(script.text(call.args[0].value))]
    for call in masks:
        images = [n for n in calls if n not in masks and script.block(n) is script.block(call)]
        if any(script.same(image.func, call.func) for image in images):
            yield Finding(call, _MESSAGE)
