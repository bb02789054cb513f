"""Make the entries of ``docs/changes.md`` from the catalogue and its programs' output."""

from __future__ import annotations

import itertools
import json
from pathlib import Path

from tfcompat._releases.changes import CHANGES, PRELUDE, Change

_PRINTED = Path(__file__).resolve().parent.parent / "tests" / "fixtures" / "printed.json"


def _entry(change: Change, printed: dict[str, dict[str, str]]) -> list[str]:
    outputs = [
        (line, found[change.name]) for line, found in printed.items() if change.name in found
    ]
    outputs.sort(key=lambda each: each[0] != change.last_without)
    shown = [f"# {line}: {' '.join(text.split())}" for line, text in outputs]
    scope = f" It is undone for releases from {change.since} on." * (change.since != "1.13")
    scope = " It is undone for every release." if change.any_line else scope
    text = f"{change.summary}{scope} [Source]({change.link})"
    return [
        "",
        f"### `{change.name}`",
        "",
        text,
        "",
        "```py",
        *change.program.splitlines(),
        *shown,
        "```",
    ]


def entries() -> list[str]:
    """Make one section for each release, and one for the lines that all programs start with."""
    printed, lines = json.loads(_PRINTED.read_text()), []
    for release, changes in itertools.groupby(CHANGES.values(), lambda each: each.release):
        lines += ["", f"## {release}"]
        lines += [line for change in changes for line in _entry(change, printed)]
    return [
        *lines,
        "",
        "## The start of each program",
        "",
        "```py",
        *PRELUDE.splitlines(),
        "```",
        "",
    ]
