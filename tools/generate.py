"""Fill in what derives from the release table: ``python -m tools.generate``.

Each file keeps its own text; only the lines between its two markers are written.
"""

from __future__ import annotations

import json
import re
from pathlib import Path

from tfcompat._releases import NEWEST, RELEASES

ROOT = Path(__file__).resolve().parent.parent
#: What the whole suite last showed on each line. ``tools.outcomes`` writes it.
OUTCOMES = ROOT / "tests" / "outcomes.json"
#: The environments of ``make test`` that belong to no line.
CHECKS = ["lint", "types", "docs", "commands", "distributions"]


def _tox() -> list[str]:
    every = ", ".join(release.environment for release in RELEASES)
    lines = ["env_list =", *(f"    {name}" for name in CHECKS)]
    lines += [f"    {release.environment}" for release in RELEASES if release.default]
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
    heads = ("Line", "TensorFlow", "Python", "Keras", "NumPy", "In `make test`", "The whole suite")
    rows = [heads, ("---",) * len(heads)]
    for release in RELEASES:
        pins = release.pinned()
        keras = pins.get("keras", "bundled")
        if release.legacy_keras:
            keras = f"`tf_keras` {pins['tf-keras']}"
        counts = outcomes.get(release.name, {}).items()
        shown = ", ".join(f"{count} {word}" for word, count in counts if count) or "not run"
        versions = (release.version, release.python, keras, pins["numpy"])
        rows.append((release.name, *versions, "yes" * release.default, shown))
    return ["", *(f"| {' | '.join(row)} |" for row in rows), ""]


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
    return {path: between_markers(path, "the release table", new) for path, new in parts.items()}


def main() -> None:
    for path, text in generated().items():
        path.write_text(text, "utf-8")


if __name__ == "__main__":
    main()
