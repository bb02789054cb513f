"""Narrow down which release a project was written for, by what it declares and what it uses."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Iterable, Iterator, Sequence

import libcst as cst

from tfcompat._errors import TfCompatError
from tfcompat._releases import DISTRIBUTIONS, KERAS2_LINES, LINES, NEWEST, Release
from tfcompat._tools.environments import project, requirements
from tfcompat._tools.migrate import keras_names, known_names, old_arguments
from tfcompat._tools.migrate.known_names import FIRST_GENERATION, KERAS3, between
from tfcompat._tools.migrate.script import Script
from tfcompat._tools.migrate.tree import Node

ANY = frozenset(known_names.LINES)
#: With these, a project runs on the newest release already.
_OF_TODAY = re.compile(
    r"KERAS_BACKEND.{1,8}(jax|torch)|\bkeras_hub\b"
    r"|TF_USE_LEGACY_KERAS\W{1,8}(1|[Tt]rue)|(import|from) tf_keras\b"
)


def line_of(release: Release) -> str:
    """Its place in the table of names."""
    return release.line if release.line in KERAS2_LINES else KERAS3


def declared(script: Path) -> frozenset[str]:
    """The lines that the requirements near a script allow. Files that cannot be read allow all."""
    try:
        required = [requirements.parsed(n.text, NEWEST) for n in project.required_near(script)]
    except TfCompatError:
        return ANY
    clues = []
    for name, bounds in required:
        standalone = re.fullmatch(r"[=~]=(2\.[0-3])(\..+)?", bounds) if name == "keras" else None
        if standalone:  # It decides what a call means, whichever TensorFlow ran it.
            return between("1.15", "2.1") if standalone[1] == "2.3" else between("1.13", "1.14")
        if name == "keras" and re.search(r"[=>]=?3\b", bounds):
            clues.append(frozenset([KERAS3]))
        elif name in DISTRIBUTIONS:
            lines = (line for line in LINES if project.allows(bounds, line))
            allowed = frozenset(line if line in KERAS2_LINES else KERAS3 for line in lines)
            clues.append(allowed or frozenset(["1.13"] if re.search(r"[=<]1\.", bounds) else ()))
    return _common(clues) or ANY


def own_lines(scripts: Sequence[Script], allowed: frozenset[str]) -> frozenset[str]:
    """Those of the allowed lines on which the scripts can have run.

    Where they may be for Keras 2, they are taken to be. Where the requirements contradict the
    code, the code counts.
    """
    if any(_OF_TODAY.search(re.sub(r"#.*", "", script.source)) for script in scripts):
        return frozenset([KERAS3])
    shown = _common(clue for script in scripts for clue in _clues(script))
    lines = shown & allowed or shown or allowed
    return lines - {KERAS3} or lines


def likeliest(scripts: Sequence[Script], lines: frozenset[str]) -> str:
    """The last of the lines that has all the names, also those in code that may never run."""
    names = {script.written(node) for script in scripts for node in script.references()}
    likely = _common(map(_lines_with, names)) & lines or lines
    if likely <= known_names.STANDALONE:  # It seldom ran on TensorFlow 2.
        likely = likely & FIRST_GENERATION or likely
    return max(likely, key=known_names.LINES.index)


def _common(clues: Iterable[frozenset[str]]) -> frozenset[str]:
    return ANY.intersection(*filter(None, clues))


def _lines_with(written: str) -> frozenset[str]:
    if keras_names.is_within(written, "tensorflow.contrib"):
        return FIRST_GENERATION
    return keras_names.lines_with(written)


def _clues(script: Script) -> Iterator[frozenset[str]]:
    named = [*script.imports(), *((node, script.written(node)) for node in script.references())]
    found = [(node, _lines_with(written)) for node, written in named]
    found += [(call, old_arguments.lines_taking(script, call)) for call in script.all(cst.Call)]
    for node, lines in found:
        if lines and lines != ANY and not _is_conditional(script, node):
            # A function may be left over from an earlier release, but not from a later one.
            is_deferred = any(script.ancestors(node, cst.FunctionDef, cst.Lambda))
            yield between(min(lines, key=known_names.LINES.index), KERAS3) if is_deferred else lines


def _is_conditional(script: Script, node: Node) -> bool:
    return any(
        not isinstance(each, cst.If) or "__main__" not in script.text(each.test)
        for each in script.ancestors(node, cst.If, cst.IfExp, cst.Try, cst.BooleanOperation)
    )
