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


class Line(NamedTuple):
    """One requirement or option."""

    text: str
    #: It only bounds a version, and installs nothing.
    constraint: bool = False


def read(paths: Iterable[Path]) -> list[Line]:
    """The lines of these files and of those that they include, without comments and hashes."""
    return [line for path in paths for line in _lines(path, False, ())]


def _lines(path: Path, constraint: bool, within: tuple[Path, ...]) -> Iterator[Line]:
    if path.resolve() in within:
        raise InputError(f"{path} includes itself. Remove that -r or -c line.")
    lines = [re.sub(r"(^|\s)#.*", "", line) for line in text_files.read_text(path).splitlines()]
    for line in "\n".join(lines).replace("\\\n", " ").splitlines():
        line = re.sub(r"\s--hash[=\s]\S+", "", line).strip()
        included = _INCLUDE.fullmatch(line)
        if included:
            option, name = included.groups()
            name = shlex.split(name)[0] if name[0] in "'\"" else name
            bounds = constraint or option in ("-c", "--constraint")
            yield from _lines(path.parent / name, bounds, (*within, path.resolve()))
        elif line:
            yield Line(line, constraint)


def clashes(line: str, release: Release) -> bool:
    """Whether a requirement asks for another version of TensorFlow, or of what that needs."""
    name, specifiers = _parsed(line, release)
    version = release.version if name in DISTRIBUTIONS else release.pinned().get(name)
    return version is not None and not satisfies(version, specifiers)


def is_provided(line: str, release: Release) -> bool:
    """Whether it names TensorFlow or tfcompat, which every environment gets from us."""
    return _parsed(line, release)[0] in (*DISTRIBUTIONS, "tfcompat")


def bounds(line: str, package: str, release: Release) -> bool:
    """Whether it limits the versions of that package."""
    name, specifiers = _parsed(line, release)
    return name == package and bool(specifiers)


def _parsed(line: str, release: Release) -> tuple[str, str]:
    python = {"python_version": release.python, "python_full_version": f"{release.python}.99"}
    return requirement(line, python) or ("", "")
