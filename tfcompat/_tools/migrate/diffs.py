"""A file's changes as a unified diff: in bytes for ``patch``, and as text for people."""

from __future__ import annotations

import difflib
import io
import os
import re
from pathlib import Path
from typing import Sequence

from tfcompat._tools.migrate.documents import Document

#: How many lines are compared at first.
_NEARBY = 32


def as_patch(path: Path, document: Document, cells: Sequence[str]) -> bytes:
    """What ``git apply`` and ``patch -p1`` take. Its lines are the file's own bytes."""
    hunks = _hunks(document.encoded(document.cells), document.encoded(cells))
    return hunks and os.fsencode(_header(_name(path))) + hunks


def as_text(path: Path, document: Document, cells: Sequence[str]) -> str:
    """The patch, decoded. Of a notebook it shows the cells' code, and not the JSON around it."""
    if not document.is_notebook:
        hunks = _hunks(document.encoded(document.cells), document.encoded(cells))
        return _header(_name(path)) + hunks.decode(document.encoding) if hunks else ""
    return "".join(
        f"--- {path}:cell {number}\n+++ {path}:cell {number}\n"
        + _hunks(*(f"{code}\n".encode("utf-8", "replace") for code in (old, new))).decode()
        for number, old, new in zip(document.numbers, document.cells, cells)
        if old != new
    )


class _NearbyMatcher(difflib.SequenceMatcher):  # type: ignore[type-arg]
    """Takes a match near the start. The search for the longest of all takes quadratic time."""

    def find_longest_match(  # type: ignore[override]
        self, alo: int, ahi: int, blo: int, bhi: int
    ) -> difflib.Match:
        old, new, width = self.a, self.b, _NEARBY  # type: ignore[attr-defined]
        while True:
            ours, theirs = old[alo : min(ahi, alo + width)], new[blo : min(bhi, blo + width)]
            near = difflib.SequenceMatcher(None, ours, theirs, autojunk=False)
            found = near.find_longest_match(0, len(ours), 0, len(theirs))
            if found.size or width >= max(ahi - alo, bhi - blo):
                return difflib.Match(alo + found.a, blo + found.b, found.size)
            width *= 2


def _hunks(old: bytes, new: bytes) -> bytes:
    # Only a line feed ends a line for ``patch``.
    before, after = io.BytesIO(old).readlines(), io.BytesIO(new).readlines()
    lines = []
    for group in _NearbyMatcher(None, before, after).get_grouped_opcodes():
        ranges = _range(group[0][1], group[-1][2]), _range(group[0][3], group[-1][4])
        lines.append(b"@@ -%s +%s @@\n" % ranges)
        for kind, start, end, new_start, new_end in group:
            lines += [(b" " if kind == "equal" else b"-") + line for line in before[start:end]]
            lines += [b"+" + line for line in after[new_start:new_end] if kind != "equal"]
    return b"".join(
        line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"
        for line in lines
    )


def _range(start: int, end: int) -> bytes:
    return b"%d,%d" % (start + (end > start), end - start)


def _name(path: Path) -> str:
    """From the current folder, or else from the root. Neither tool follows a link or a ``..``."""
    real, here = path.resolve(), Path.cwd().resolve()
    return real.relative_to(here if here in real.parents else real.anchor).as_posix()


def _header(name: str) -> str:
    """A tab ends a name with spaces, and other odd names are quoted as in C."""
    escaped = re.sub(r'["\\\x00-\x1f]| $', lambda odd: f"\\{ord(odd[0]):03o}", name)
    spelled = f'"./{escaped}"' if escaped != name else f"./{name}" + "\t" * (" " in name)
    return f"--- {spelled}\n+++ {spelled}\n"
