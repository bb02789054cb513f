"""Fill in what derives from releases, changes and patches: ``python -m tools.generate``.

Each file keeps its own text; only the lines between its two markers are written.
"""

from __future__ import annotations

import json
import re
from pathlib import Path

from tfcompat._releases import NEWEST, RELEASES
from tools import change_list, patch_table

ROOT = Path(__file__).resolve().parent.parent
#: What the tests last showed on each line. ``tools.outcomes`` writes it.
OUTCOMES = ROOT / "tests" / "outcomes.json"
#: The environments that belong to no line: those of ``make test``, and of ``make test-wide``.
QUICK_CHECKS = ["lint", "types", "no-tensorflow"]
WIDE_CHECKS = ["commands", "distributions", "docs"]
CHECKS = [*QUICK_CHECKS, *WIDE_CHECKS]
#: The lines of ``make test``: one for each generation of Keras.
QUICK_LINES = [NEWEST.name, RELEASES[0].name, "2.8"]
#: ``make test-wide`` adds the long tests of the newest line, and the other lines.
LONG_LINES = QUICK_LINES[:1]
WIDE_LINES = [r.name for r in RELEASES if r.in_ci and r.name not in QUICK_LINES]


def _tox() -> list[str]:
    every = ", ".join(release.environment for release in RELEASES)
    lines = ["env_list =", *(f"    {name}" for name in QUICK_CHECKS)]
    lines += [f"    {release.environment}" for release in RELEASES if release.name in QUICK_LINES]
    lines += ["labels =", f"    all = {', '.join(CHECKS)}, {every}"]
    lines += ["", "[newest]", f"python = python{NEWEST.python}", f"name = {NEWEST.name}"]
    for release in RELEASES:
        lines += ["", f"[testenv:{release.environment}]", f"base_python = python{release.python}"]
        lines += ["set_env =", "    {[testenv]set_env}", f"    TFCOMPAT_RELEASE = {release.name}"]
        lines += ["    TF_USE_LEGACY_KERAS = 1"] * release.legacy_keras
    return lines


def _workflow() -> list[str]:
    return [f'          - "{release.name}"' for release in RELEASES]


def _support() -> list[str]:
    outcomes = json.loads(OUTCOMES.read_text())
    heads = ("Line", "TensorFlow", "Python", "Keras", "NumPy", "Run by", "What last ran")
    rows = [heads, ("---",) * len(heads)]
    targets = dict.fromkeys(QUICK_LINES, "`make test`")
    targets.update(dict.fromkeys(WIDE_LINES, "`make test-wide`"))
    for release in RELEASES:
        pins = release.pinned()
        keras = pins.get("keras", "bundled")
        if release.legacy_keras:
            keras = f"`tf_keras` {pins['tf-keras']}"
        shown = _what_ran(**outcomes[release.name]) if release.name in outcomes else "nothing"
        versions = (release.version, release.python, keras, pins["numpy"])
        rows.append((release.name, *versions, targets.get(release.name, ""), shown))
    return ["", *(f"| {' | '.join(row)} |" for row in rows), ""]


def _what_ran(tfcompat: str, passed: int, failed: int, skipped: int, left_out: int | None) -> str:
    """``left_out`` is ``None`` where a run has counted those among the skipped."""
    total = passed + failed + skipped + (left_out or 0)
    result = f"{failed} failed" if failed else "all passed"
    missing = "most long tests" if left_out is None else f"{left_out} long tests"
    without = "" if left_out == 0 else f", without {missing}"
    return f"{passed + failed} of {total} tests of tfcompat {tfcompat}{without}; {result}"


def between_markers(path: Path, source: str, lines: list[str]) -> str:
    """The file's text, with these lines between the markers that name their source."""
    marked = re.compile(rf"(begin: from {source}.*?\n).*?([^\n]*end: from {source})", re.S)
    body = "".join(f"{line}\n" for line in lines)
    text, found = marked.subn(lambda match: match[1] + body + match[2], path.read_text("utf-8"))
    if found != 1:
        raise ValueError(f"{path} must hold one pair of markers.")
    return text


def generated() -> dict[Path, str]:
    """What each derived file should hold."""
    parts = {
        ROOT / "tox.ini": _tox(),
        ROOT / ".github/workflows/test.yml": _workflow(),
        ROOT / "docs/support.md": _support(),
    }
    texts = {path: between_markers(path, "the release table", new) for path, new in parts.items()}
    patches, changes = ROOT / "docs/patches.md", ROOT / "docs/changes.md"
    texts[patches] = between_markers(patches, "the patches", patch_table.tables())
    texts[changes] = between_markers(changes, "the catalogue", change_list.entries())
    return texts


def main() -> None:
    for path, text in generated().items():
        path.write_text(text, "utf-8")


if __name__ == "__main__":
    main()
