"""What Keras 3 has dropped, and a few lines can replace."""

from __future__ import annotations

from typing import Iterator

import libcst as cst

from tfcompat._tools.migrate import keras_names, removed
from tfcompat._tools.migrate.edits import Finding
from tfcompat._tools.migrate.project import Project
from tfcompat._tools.migrate.script import Script
from tfcompat._tools.migrate.tree import literal

_COSINE = (
    'Later releases call this "cosine_similarity". Check its sign, which as a metric was '
    "negative in early releases."
)
_SCALING = (
    "Keras 3 calls this scale_loss, and unscales the gradients when it applies them, so remove "
    "get_unscaled_gradients too."
)


def find(script: Script, project: Project) -> Iterator[Finding]:
    for node, written in removed.uses(script):
        remedy = removed.remedy_for(written)
        if remedy:
            yield Finding(node, f"Keras 3 has no {keras_names.public(written)}. {remedy}")
    for call in script.method_calls("get_scaled_loss"):
        yield Finding(call, _SCALING)
    for call in script.method_calls("compile"):
        for node in script.all(cst.SimpleString, within=call):
            if literal(node) in ("cosine", "cosine_proximity"):
                yield Finding(node, _COSINE)
