"""Fill in what derives from the release table: ``python -m tools.generate``.

Each file keeps its own text; only the lines between its two markers are written.
"""

from __future__ import annotations

import re
from pathlib import Path

from tfcompat._releases import RELEASES

ROOT = Path(__file__).resolve().parent.parent
_MARKED = re.compile(r"(begin: from the release table.*?\n).*?([^\n]*end: from the release)", re.S)


def _tox() -> list[str]:
    every = ", ".join(release.environment for release in RELEASES)
    lines = ["env_list =", "    lint", "    types", "    commands"]
    lines += [f"    {release.environment}" for release in RELEASES if release.default]
    lines += ["labels =", f"    all = lint, types, commands, {every}"]
    for release in RELEASES:
        lines += ["", f"[testenv:{release.environment}]", f"base_python = python{release.python}"]
        lines += ["set_env =", "    {[testenv]set_env}", f"    TFCOMPAT_RELEASE = {release.name}"]
        lines += ["    TF_USE_LEGACY_KERAS = 1"] * release.legacy_keras
    return lines


def _workflow() -> list[str]:
    return [f'          - "{release.name}"' for release in RELEASES]


def _support() -> list[str]:
    lines = [
        "",
        "| Line | TensorFlow | Python | Keras | NumPy | In `make test` |",
        "|---" * 6 + "|",
    ]
    for release in RELEASES:
        pins = release.pinned()
        keras = pins.get("keras", "bundled")
        if release.legacy_keras:
            keras = f"`tf_keras` {pins['tf-keras']}"
        cells = (release.name, release.version, release.python, keras, pins["numpy"])
        lines.append(f"| {' | '.join(map(str, cells))} | {'yes' if release.default else ''} |")
    return [*lines, ""]


def generated() -> dict[Path, str]:
    """What each derived file should hold."""
    parts = {
        "tox.ini": _tox(),
        ".github/workflows/test.yml": _workflow(),
        "docs/support.md": _support(),
    }
    texts = {}
    for name, lines in parts.items():
        body = "".join(f"{line}\n" for line in lines)
        text, found = _MARKED.subn(rf"\g<1>{body}\g<2>", (ROOT / name).read_text())
        if found != 1:
            raise ValueError(f"{name} must hold one pair of markers.")
        texts[ROOT / name] = text
    return texts


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text)
