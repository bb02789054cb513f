"""The user's requirements, made to fit beside a release's pins."""

from __future__ import annotations

import re
import shlex
from pathlib import Path
from typing import Iterable, Iterator, NamedTuple

from tfcompat._errors import InputError
from tfcompat._platform.versions import requirement, satisfies
from tfcompat._releases import DISTRIBUTIONS, Release
from tfcompat._tools import text_files

_INCLUDE = re.compile(r"(-r|--requirement|-c|--constraint)[=\s]*(.+)")

_WHEEL = re.compile(r"(?:^|/)(\w+)-(\d[\w.]*)-[^/\s]*\.whl[^\s;]*(.*)")


class Line(NamedTuple):
    """One requirement or option."""

    text: str
    #: It only bounds a version, and installs nothing.
    constraint: bool = False


def read(paths: Iterable[Path]) -> list[Line]:
    """The lines of these files and of those that they include, without comments and hashes."""
    return [line for path in paths for line in _lines(path, False, ())]


def read_lines(texts: Iterable[str], path: Path) -> list[Line]:
    """The same for lines that stand in a file of another kind."""
    return list(_expanded(texts, path, False, ()))


def uncommented(line: str) -> str:
    """The line without its comment."""
    return re.sub(r"(^|\s)#.*", "", line)


def _lines(path: Path, constraint: bool, within: tuple[Path, ...]) -> Iterator[Line]:
    if path.resolve() in within:
        raise InputError(f"{path} includes itself. Remove that -r or -c line.")
    return _expanded(text_files.read_text(path).splitlines(), path, constraint, within)


def _expanded(
    texts: Iterable[str], path: Path, constraint: bool, within: tuple[Path, ...]
) -> Iterator[Line]:
    lines = map(uncommented, texts)
    for line in "\n".join(lines).replace("\\\n", " ").splitlines():
        line = re.sub(r"\s--hash[=\s]\S+", "", line).strip()
        included = _INCLUDE.fullmatch(line)
        if included:
            option, name = included.groups()
            name = shlex.split(name)[0] if name[0] in "'\"" else name
            name = name[5:] if name.startswith("file:") else name  # As conda's files have it.
            bounds = constraint or option in ("-c", "--constraint")
            yield from _lines(path.parent / name, bounds, (*within, path.resolve()))
        elif line:
            yield Line(line, constraint)


def clashes(line: str, release: Release) -> bool:
    """Whether a requirement asks for another version of TensorFlow, or of what that needs."""
    name, specifiers = parsed(line, release)
    version = release.version if name in DISTRIBUTIONS else release.pinned().get(name)
    return version is not None and not satisfies(version, specifiers)


def is_provided(line: str, release: Release) -> bool:
    """Whether it names TensorFlow or tfcompat, which every environment gets from us.

    Debian's ``pip freeze`` also lists ``pkg-resources``, which is a part of setuptools.
    """
    return parsed(line, release)[0] in (*DISTRIBUTIONS, "tfcompat", "pkg-resources")


def without_foreign_path(line: str) -> str | None:
    """The bare name, if ``pip freeze`` has written the folder in which conda built a package."""
    found = re.fullmatch(r"([\w.-]+) @ file://(/\S+/work(?:/\S*)?)", line)
    return found[1] if found and not Path(found[2]).exists() else None


def bounds(line: str, package: str, release: Release) -> bool:
    """Whether it limits the versions of that package."""
    name, specifiers = parsed(line, release)
    return name == package and bool(specifiers)


def parsed(line: str, release: Release) -> tuple[str, str]:
    """Its name and specifiers, which are empty if it is none or does not apply to that Python."""
    wheel = _WHEEL.search(line)
    if wheel and wheel[1].replace("_", "-") in DISTRIBUTIONS:
        line = f"{wheel[1]}=={wheel[2]}{wheel[3]}"
    python = {"python_version": release.python, "python_full_version": f"{release.python}.99"}
    return requirement(line, python) or ("", "")
