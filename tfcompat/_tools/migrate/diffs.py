"""A file's changes as a unified diff: in bytes for ``patch``, and as text for people."""

from __future__ import annotations

import difflib
import io
import os
import re
from pathlib import Path
from typing import Sequence

from tfcompat._tools.migrate.documents import Document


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


def _hunks(old: bytes, new: bytes) -> bytes:
    # Only a line feed ends a line for ``patch``.
    before, after = io.BytesIO(old).readlines(), io.BytesIO(new).readlines()
    lines = list(difflib.diff_bytes(difflib.unified_diff, before, after))[2:]
    return b"".join(
        line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"
        for line in lines
    )


def _name(path: Path) -> str:
    """From the current folder, or else from the root. Neither tool follows a link or a ``..``."""
    real, here = path.resolve(), Path.cwd().resolve()
    return real.relative_to(here if here in real.parents else real.anchor).as_posix()


def _header(name: str) -> str:
    """A tab ends a name with spaces, and other odd names are quoted as in C."""
    escaped = re.sub(r'["\\\x00-\x1f]| $', lambda odd: f"\\{ord(odd[0]):03o}", name)
    spelled = f'"./{escaped}"' if escaped != name else f"./{name}" + "\t" * (" " in name)
    return f"--- {spelled}\n+++ {spelled}\n"
