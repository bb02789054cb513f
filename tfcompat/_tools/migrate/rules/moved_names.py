"""Attributes that have moved within Keras, such as ``keras.layers.core.Dense``."""

from __future__ import annotations

import functools
from typing import Iterator

import libcst as cst

from tfcompat._tools.migrate import edits, keras3_only, keras_names, removed, spelling
from tfcompat._tools.migrate.edits import Edit, Finding
from tfcompat._tools.migrate.project import Project
from tfcompat._tools.migrate.script import Script
from tfcompat._tools.migrate.tree import Node, root_of


def find(script: Script, project: Project) -> Iterator[Finding]:
    for node in script.references():
        written = script.written(node)
        if isinstance(node, cst.Attribute) and keras_names.is_of_keras(written):
            if not removed.is_gone(written) and not _works(script, project, node):
                plan = functools.partial(_plan, script, project, node)
                yield edits.rewrite(script, node, f"Keras 3 has this as {script.name(node)}.", plan)


def _works(script: Script, project: Project, node: Node) -> bool:
    """Whether Keras 3 has it, below what the script's import will give there."""
    written = script.written(node)
    while keras_names.is_of_keras(script.written(getattr(node, "value", None))):
        node = node.value
    start = script.written(node)
    if node is root_of(node) or not script.written(node.value).startswith("tensorflow"):
        return removed.works(
            (project.path_for(start) or keras_names.home(start)) + written[len(start) :]
        )
    return removed.works(written.replace(".compat.v1", "").replace(".compat.v2", ""))


def _plan(script: Script, project: Project, node: Node) -> Iterator[Edit]:
    written, home = script.written(node), keras_names.home(script.written(node))
    path = keras_names.in_same_package(written)
    if path and project.is_alias(written, path):
        return spelling.respell(script, node, path)
    if project.path_for(written) == home:
        return spelling.respell(script, node, home)
    return keras3_only.expression(script, node, spelling.respell(script, node, home))
