"""Which releases have a name, by the table that ``make names`` writes from the real ones.

A row holds a module, the first and the last line that it holds for, and names. The table has
TensorFlow's public API, the ``keras`` package that went with each line, and under ``v1`` what the
newest release has only in ``tf.compat.v1``.
"""

from __future__ import annotations

import collections
import functools
from pathlib import Path
from typing import Iterator

from tfcompat._releases import KERAS2_LINES

FILE = Path(__file__).with_name("names.txt")
#: Stands for the lines with Keras 3, of which the newest was surveyed.
KERAS3 = "keras3"
LINES = (*KERAS2_LINES, KERAS3)


def between(first: str, last: str) -> frozenset[str]:
    """The lines from one to the other."""
    return frozenset(LINES[LINES.index(first) : LINES.index(last) + 1])


FIRST_GENERATION = between("1.13", "1.15")
#: With these, ``import keras`` gave standalone Keras, a library with code of its own.
STANDALONE = between("1.13", "2.1")


@functools.lru_cache(maxsize=None)
def _table() -> dict[str, dict[str, frozenset[str]]]:
    modules: dict[str, dict[str, frozenset[str]]] = collections.defaultdict(dict)
    for row in FILE.read_text("ascii").splitlines():
        module, first, last, *names = row.split()
        members, lines = modules[module], between(first, last)
        members.update({name: lines | members.get(name, lines) for name in names})
    return dict(modules)


@functools.lru_cache(maxsize=None)
def lines_with(name: str) -> frozenset[str]:
    """The lines that have ``tf.a.b`` or ``keras.a.b``. A part below a class is not looked up."""
    module, _, member = name.rpartition(".")
    if not module:
        return frozenset(LINES if name in _table() else ())
    if module not in _table() or member.startswith("__"):
        return lines_with(module)
    members = _table()[module]
    if member not in members:
        return frozenset()
    # On some lines a module was another package's, whose members are not listed.
    return lines_with(module) - (frozenset().union(*members.values()) - members[member])


def is_listed(name: str) -> bool:
    """Whether some release has this very name."""
    module, _, member = name.rpartition(".")
    return member in _table().get(module, ())


def names_on(line: str) -> Iterator[str]:
    """All that a line has."""
    for module, members in _table().items():
        yield from (f"{module}.{name}" for name, lines in members.items() if line in lines)
