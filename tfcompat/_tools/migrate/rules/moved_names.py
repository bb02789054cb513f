"""Attributes such as ``keras.layers.core.Dense``, whose public name every release has."""

from __future__ import annotations

import functools
import re
from typing import Iterator

from tfcompat._tools.migrate import edits, keras_names, removed, spelling
from tfcompat._tools.migrate.edits import Finding
from tfcompat._tools.migrate.script import Script
from tfcompat._tools.migrate.tree import root_of

#: TensorFlow 2 has these modules of Keras at its top, where TensorFlow 1 has others.
_ALIAS = re.compile(r"(?:tensorflow|tf)\.((losses|metrics|optimizers)\..+)")


def find(script: Script) -> Iterator[Finding]:
    for node in script.references():
        written, name = script.written(node), script.name(node)
        alias = _ALIAS.fullmatch(written)
        if alias and not script.calls(r"tf\.(.*Session|placeholder|enable_eager_execution)"):
            written = f"keras.{alias.group(1)}"
            name = script.public(written)
        arrival = keras_names.arrival(written)
        if script.is_for_keras3 or not keras_names.has_moved(written) or removed.remedy_for(name):
            continue
        follows_import = keras_names.has_moved(script.written(root_of(node)))
        if not follows_import and (not arrival or script.may_use(arrival)):
            plan = functools.partial(spelling.respell, script, node, name)
            yield edits.rewrite(script, node, f"Keras 3 has this only as {name}.", plan)
