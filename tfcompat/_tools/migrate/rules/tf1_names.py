"""``tf.log`` and the like, in a script that builds no graph of its own."""

from __future__ import annotations

import functools
from typing import Iterator

from tfcompat._tools.migrate import edits, first_generation, spelling
from tfcompat._tools.migrate.edits import Finding
from tfcompat._tools.migrate.script import Script


def find(script: Script) -> Iterator[Finding]:
    # The remedy for those, which the rule on sessions gives, brings all these names back.
    if any(
        first_generation.is_reached_directly(script, n) for n in first_generation.of_graphs(script)
    ):
        return
    for node in script.references():
        name = first_generation.working_name(script.name(node))
        if name and first_generation.is_reached_directly(script, node):
            plan = functools.partial(spelling.respell, script, node, name)
            yield edits.rewrite(script, node, f"TensorFlow 2 has this only as {name}.", plan)
