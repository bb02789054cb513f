"""List the releases that have each name: ``python -m tools.names.listing FOLDER``."""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any, Iterator

from tfcompat._releases import NEWEST
from tfcompat._tools.migrate import known_names
from tools.names.rows import rows


def _survey(folder: str, line: str, suffix: str = "") -> Any:
    name = NEWEST.line if line == known_names.KERAS3 else line
    return json.loads(Path(folder, f"{name}{suffix}.json").read_text())


def _keras_modules(folder: str, line: str) -> dict[str, list[str]]:
    inner = _survey(folder, line, "-keras" * (line in known_names.STANDALONE))["inner"]
    return {
        module: list(names)
        for module, names in inner.items()
        if module.partition(".")[0] == "keras" and not module.startswith(("keras.src.", "keras._"))
    }


def _keras_names(modules: dict[str, list[str]], opened: set[str]) -> Iterator[str]:
    for module, names in modules.items():
        yield module
        yield from (f"{module}.{name}" for name in names if module in opened and name[0] != "_")


def main(folder: str) -> None:
    names = {
        line: [f"tf.{name}" for name in _survey(folder, line)["public"]]
        for line in known_names.LINES
    }
    # From 2.0 on, TensorBoard supplies tf.summary, so that the surveys pass it over.
    summaries = [name for name in names[known_names.KERAS3] if name.startswith("tf.summary")]
    for line in known_names.between("2.0", "2.15"):
        names[line] += summaries
    keras = {line: _keras_modules(folder, line) for line in names}
    # The members are listed of packages, and of the modules that are public in tf.keras.
    parents = [name.rpartition(".")[0] for line in names for name in [*names[line], *keras[line]]]
    opened = {parent.replace("tf.keras", "keras") for parent in parents}
    early = {name for line in known_names.FIRST_GENERATION for name in names[line]}
    left = early - set(names[known_names.KERAS3])
    kept = _survey(folder, known_names.KERAS3)["v1"]
    names[known_names.KERAS3] += [f"v1.{name}" for name in kept if f"tf.{name}" in left]
    entries = {
        line: [
            name.rpartition(".")[::2]
            for name in [*names[line], *_keras_names(keras[line], opened)]
            if "." in name
        ]
        for line in names
    }
    known_names.FILE.write_text("".join(rows(entries)))


if __name__ == "__main__":
    main(sys.argv[1])
