"""What remains of ``tf.contrib``."""

from __future__ import annotations

import re
from typing import Iterator

from tfcompat._tools.migrate import keras_names, resolvers
from tfcompat._tools.migrate.edits import Finding
from tfcompat._tools.migrate.project import Project
from tfcompat._tools.migrate.script import Script


def find(script: Script, project: Project) -> Iterator[Finding]:
    names = [(node, script.name(node)) for node in script.references()]
    names += [(part, keras_names.public(path)) for part, path in script.imports()]
    for node, name in names:
        if name.startswith("tf.contrib.") and not re.fullmatch(resolvers.OF_CONTRIB, name):
            yield Finding(node, "tf.contrib is gone from 2.0 on.")
