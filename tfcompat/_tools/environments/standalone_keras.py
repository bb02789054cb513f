"""The ``keras`` package for the releases that do not bring one."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Iterator, Sequence

from tfcompat._releases import Release
from tfcompat._tools.environments import requirements
from tfcompat._tools.environments.requirements import Line

#: The last version that was made for each line.
VERSIONS = {
    "1.13": "2.2.4",
    "1.14": "2.2.5",
    **dict.fromkeys(("1.15", "2.0", "2.1"), "2.3.1"),
    **dict.fromkeys(("2.2", "2.3", "2.4"), "2.4.3"),
}
#: The script may be for any Python, so it is not parsed.
_IMPORT = re.compile(r"(?:^|[;:])\s*(?:from\s+([\w.]+)\s+)?import\s+(\([^)]*|[^#;\r\n]*)", re.M)


def needed_by(script: Path, release: Release, given: Sequence[Line]) -> list[Line]:
    """Its requirement, if the script or a module beside it imports it and ``given`` has none."""
    version = VERSIONS.get(release.line)
    if version is None or "keras" not in _packages(script):
        return []
    if any(requirements.bounds(line.text, "keras", release) for line in given):
        return [Line("keras")]
    return [Line(f"keras=={version}")]


def _packages(script: Path) -> set[str]:
    files, found = [script.resolve()], set()
    for file in files:
        for module in imported_modules(file.read_bytes().decode("utf-8-sig", "replace")):
            found.add(module.partition(".")[0])
            inner = module.lstrip(".")
            folder = file.parent.joinpath(*[".."] * (len(module) - len(inner) - 1))
            path = (files[0].parent if inner == module else folder).joinpath(*inner.split("."))
            own = (Path(f"{path}.py").resolve(), (path / "__init__.py").resolve())
            files += [each for each in own if each.is_file() and each not in files]
    return found


def imported_modules(code: str) -> Iterator[str]:
    """All that may be a module. ``from a import b`` names ``a``, and perhaps ``a.b``."""
    for parent, names in _IMPORT.findall(code.replace("\r", "\n")):
        yield parent
        prefix = parent + "." * bool(parent.strip("."))
        yield from (prefix + name for name in re.findall(r"(?:^|[,(])\s*([\w.]{1,99})", names))
