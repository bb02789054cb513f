"""``tf.log`` and the like, which the newest release has only in ``tf.compat.v1``."""

from __future__ import annotations

import functools
import re
from typing import Iterator

from tfcompat._tools.migrate import edits, first_generation, keras_names, removed, spelling
from tfcompat._tools.migrate.edits import Edit, Finding
from tfcompat._tools.migrate.known_names import FIRST_GENERATION
from tfcompat._tools.migrate.project import Project
from tfcompat._tools.migrate.script import Script, UnsafeError
from tfcompat._tools.migrate.tree import Node

#: TensorFlow 2 has these modules of Keras at its top, where TensorFlow 1 has others.
_OF_KERAS = re.compile(r"tensorflow\.((losses|metrics|initializers|optimizers)\..+)")
#: Where the same functions have names that are no part of ``compat``.
_NEW_HOMES = (
    (r"random_(normal|uniform|shuffle|gamma)|(truncated_normal)", r"random.\1\2"),
    (r"read_file|write_file|FixedLenFeature|VarLenFeature", r"io.\g<0>"),
    (r"matrix_(band_part|diag|diag_part)", r"linalg.\1"),
    (
        r"ceil|cumprod|erfc?|expm1|is_(finite|inf|nan)|log|log1p|rsqrt|squared_difference",
        r"math.\g<0>",
    ),
)


def find(script: Script, project: Project) -> Iterator[Finding]:
    for node in script.references():
        written = script.written(node)
        if _OF_KERAS.fullmatch(written) and not project.lines <= FIRST_GENERATION:
            if not removed.works(written) and keras_names.lines_with(written):
                plan = functools.partial(_of_keras, script, project, node)
                yield edits.rewrite(script, node, f"Keras 3 has no {script.name(node)}.", plan)
        elif first_generation.has_left(written) and not script.has_fallback(node):
            plan = functools.partial(_of_first_generation, script, node)
            yield edits.rewrite(script, node, f"TensorFlow 2 has no {script.name(node)}.", plan)


def _of_first_generation(script: Script, node: Node) -> Iterator[Edit]:
    name = script.written(node).partition(".")[2]
    if not first_generation.is_in_compat(script.written(node)):
        raise UnsafeError("the newest release lacks it in tf.compat.v1 too")
    found = (re.sub(old, new, name, count=1) for old, new in _NEW_HOMES if re.fullmatch(old, name))
    return spelling.respell(script, node, f"tensorflow.{next(found, f'compat.v1.{name}')}")


def _of_keras(script: Script, project: Project, node: Node) -> Iterator[Edit]:
    written = script.written(node)
    lines = keras_names.lines_with(written)
    if lines <= FIRST_GENERATION:
        return _of_first_generation(script, node)
    if lines & project.lines & FIRST_GENERATION:
        raise UnsafeError(
            "TensorFlow 1 has another function of that name; name the release with --from"
        )
    path = keras_names.home(written.replace("tensorflow", "keras", 1))
    if not (removed.works(path) and lines & project.lines <= keras_names.lines_with(path)):
        raise UnsafeError("no other name is known for it")
    return spelling.respell(script, node, path)
