"""The distributions on the path, read from their folders' names.

That imports none of them, takes a millisecond, and works on Python 3.7.
"""

from __future__ import annotations

import contextlib
import os
import re
import sys
from typing import NamedTuple, Sequence

_FOLDER = re.compile(r"([^-]+)-([^-]+?)(-py[\d.]+)?\.(dist|egg)-info")


class Distribution(NamedTuple):
    """One installed package."""

    version: str
    folder: str

    def text(self, name: str) -> str:
        """One of its metadata files, or nothing."""
        with contextlib.suppress(OSError):
            with open(os.path.join(self.folder, name), encoding="utf-8", errors="replace") as file:
                return file.read()
        return ""


def distributions(path: Sequence[str] | None = None) -> dict[str, Distribution]:
    """By normalised name. Of two with one name, the one that would be imported."""
    found: dict[str, Distribution] = {}
    for folder in sys.path if path is None else path:
        with contextlib.suppress(OSError):
            for match in filter(None, map(_FOLDER.fullmatch, sorted(os.listdir(folder or ".")))):
                name = re.sub(r"[_.]+", "-", match.group(1)).lower()
                found.setdefault(name, Distribution(match.group(2), os.path.join(folder, match[0])))
    return found
