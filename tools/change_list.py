"""Make the entries of ``docs/changes.md`` from the catalogue and its programs' output."""

from __future__ import annotations

import itertools
import json
from pathlib import Path

from tfcompat._releases.changes import CHANGES, PRELUDE, Change
from tfcompat._releases.changes.decisions import DECISIONS, UNTOUCHED

_PRINTED = Path(__file__).resolve().parent.parent / "tests" / "fixtures" / "printed.json"


def _entry(change: Change, printed: dict[str, dict[str, str]]) -> list[str]:
    lines = [line for line, found in printed.items() if change.name in found and " " not in line]
    lines.sort(key=lambda line: (line != change.last_without, line == change.until))
    outputs = [(line, printed[line][change.name]) for line in lines]
    shown = [f"# {line}: {' '.join(text.split())}" for line, text in outputs]
    scope = f" It is undone for releases from {change.since} on." * (change.since != "1.13")
    scope = " It is undone for every release." if change.any_line else scope
    scope += f" From {change.until} on, it is as before." * bool(change.until)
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


def _decisions() -> list[str]:
    heads = ["Change", "Release", "`behave_as`", "`enable_keras2_behavior`", "`load_model`"]
    rows = [[*heads, "Portable mode", "`migrate`"], ["---"] * 7]
    for name, decisions in DECISIONS.items():
        words = [word * (word != UNTOUCHED) for word in decisions]
        rows.append([f"[`{name}`](#{name})", CHANGES[name].release, *words])
    return ["", *(f"| {' | '.join(row)} |" for row in rows)]


def entries() -> list[str]:
    """Make the table of decisions, a section for each release, and one for the common lines."""
    printed, lines = json.loads(_PRINTED.read_text()), _decisions()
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
