"""What sets an environment apart from the tested one: other versions, and damaged files."""

from __future__ import annotations

import base64
import csv
import hashlib
import re
from pathlib import Path
from typing import Iterator, Mapping, NamedTuple

from tfcompat._platform.packages import Distribution
from tfcompat._releases import DISTRIBUTIONS

#: How a package appears in a traceback, if not under its own name.
_SPELLINGS = {"numpy": "numpy|np", "absl-py": "absl", "google-pasta": "pasta", "grpcio": "grpc"}
#: How many of a traceback's innermost frames count as the place of the failure.
_NEAR = 4


class Drift(NamedTuple):
    """A package that is not at its tested version."""

    name: str
    installed: str
    tested: str
    #: Whether it appears in the error, or in the code that raised it.
    suspected: bool


def drift(installed: Mapping[str, str], pins: Mapping[str, str], traceback: str) -> list[Drift]:
    """Those that the traceback mentions last come first."""
    # The folders above the packages say nothing about them.
    text = re.sub(r"[^\"'\s][^\"'\n]*?(site|dist)-packages", "", traceback.lower())
    near = ([0] * _NEAR + [each.start() for each in re.finditer(r'file "', text)])[-_NEAR]

    def last_mention(name: str) -> int:
        spelled = _SPELLINGS.get(name, name.replace("-", "[-_]"))
        return max((each.start() for each in re.finditer(rf"\b({spelled})\b", text)), default=-1)

    moved = [n for n in pins if installed.get(n, pins[n]) != pins[n] and n not in DISTRIBUTIONS]
    return [
        Drift(name, installed[name], pins[name], last_mention(name) >= near)
        for name in sorted(moved, key=last_mention, reverse=True)
    ]


def damaged_files(distribution: Distribution) -> Iterator[str]:
    """Its files that are gone, or are not what the installer recorded."""
    if distribution.text("INSTALLER").strip() not in ("pip", "uv"):
        return  # conda changes files after they are recorded.
    for row in csv.reader(distribution.text("RECORD").splitlines()):
        if len(row) == 3 and row[1].startswith("sha256=") and _is_own(row[0]):
            if _digest(Path(distribution.folder).parent / row[0]) != row[1][7:].rstrip("="):
                yield row[0]


def _is_own(name: str) -> bool:
    """Programs, bytecode and the first file of a shared namespace are rightly written anew."""
    return not re.search(r"^\.\.|\.pyc$|^google/__init__\.py$|\.dist-info/", name)


def _digest(path: Path) -> str | None:
    digest = hashlib.sha256()
    try:
        with open(path, "rb") as file:
            for block in iter(lambda: file.read(1 << 20), b""):
                digest.update(block)
    except OSError:
        return None
    return base64.urlsafe_b64encode(digest.digest()).decode().rstrip("=")
