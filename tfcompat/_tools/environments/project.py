"""Learn from a project's own files which release it is for, and what else it needs."""

from __future__ import annotations

import os
import re
import stat
from pathlib import Path
from typing import Iterator, NamedTuple, Sequence

from tfcompat._errors import InputError
from tfcompat._platform.versions import same_line, satisfies
from tfcompat._releases import DISTRIBUTIONS, KERAS2_LINES, LINES, NEWEST, RELEASES, Release, names
from tfcompat._tools.environments import declarations, requirements
from tfcompat._tools.environments.requirements import Line

_ASK = "Name the release that the script was written for, as in --tf 2.8."
_LOCAL = re.compile(r"((?:-e|--editable)[=\s]+)?(\.\.?(?:/[^\[]*)?)(\[.*\])?")


class Declared(NamedTuple):
    """The release that a project asks for."""

    release: Release
    #: The file that said so.
    source: Path
    #: The project's requirements files, if it has any.
    requirements: list[Path]
    #: The words in which it said so.
    wording: str = ""
    #: All that the project requires, from whichever file.
    lines: Sequence[Line] = ()

    @property
    def sentence(self) -> str:
        """Tells the user which release was taken, and from where."""
        asked = f", which asks for {self.wording}" if self.wording else ""
        return f"Taking TensorFlow {self.release.version} from {_shown(self.source)}{asked}."

    def dependencies(self, on: Release | None = None) -> list[Line]:
        """What the project needs beside TensorFlow.

        On another release than its own, that is without the versions, which were chosen for the
        old one and its Python, and without the old one's parts. Addons ended with Keras 2.
        """
        # Without its marker, since TensorFlow for another platform is of no use either.
        bare = {line: line.text.partition(";")[0] for line in self.lines}
        lines = [x for x, text in bare.items() if not requirements.is_provided(text, self.release)]
        if on is None or on.line == self.release.line:
            return lines
        old = [name for name in self.release.pinned() if name.startswith("tensor")]
        old += ["tensorflow-addons"] * (on.line not in KERAS2_LINES)
        return [
            Line(re.sub(r"^([\w.-]+\s*(?:\[.*?\])?)\s*\(?[<>=!~][^;]*", r"\1", line.text))
            for line in lines
            if not line.constraint and requirements.parsed(line.text, self.release)[0] not in old
        ]


class _Statement(NamedTuple):
    """One requirement of TensorFlow."""

    file: Path
    text: str
    #: The lines that it allows, the oldest first.
    allowed: list[str]

    def __str__(self) -> str:
        return f"{_shown(self.file)} asks for {self.text}"


def release_of(script: Path) -> Declared:
    """The release that the project around a script or a folder asks for.

    Of a range with an upper end, that is the newest, as pip would take.

    Raises:
        InputError: Its files are silent, leave the release open, disagree, or cannot be read.
    """
    files = [file for folder in _folders(script) for file in declarations.files_in(folder)]
    try:
        required = {file: declarations.read(file) for file in files}
    except InputError as error:
        raise InputError(f"{error} {_ASK}") from error
    said = [each for file in files for each in _statements(file, required[file])]
    if not said:
        read = ", ".join(map(_shown, files))
        kinds = "requirements, setup.py, pyproject.toml, Pipfile or conda file"
        silent = f"TensorFlow is not named in {read}" if files else f"The project has no {kinds}"
        raise InputError(f"{silent}. {_ASK}")
    line = _agreed(said)
    source = min(said, key=lambda each: (each.allowed[-1] != line, len(each.allowed)))
    # Among several requirements files, the others are for development, docs or other hardware.
    for_pip = [file for file in files if declarations.is_for_pip(file)]
    main = [source.file, *(f for f in files if f not in for_pip or f.name == "requirements.txt")]
    chosen = {file: required[file] for file in main}
    release = names.one(line)
    listed = [file for file in chosen if file in for_pip]
    return Declared(release, source.file, listed, source.text, _merged(chosen, listed, release))


def required_near(script: Path) -> list[Line]:
    """All that the project around a script requires, in whichever of its files."""
    files = [file for folder in _folders(script) for file in declarations.files_in(folder)]
    return [line for file in files for line in declarations.read(file)]


def _folders(script: Path) -> list[Path]:
    """Up to the repository's root, or else up to the first folder that declares something."""
    start = (script if script.is_dir() else script.parent).resolve()
    folders = [start]
    for parent in start.parents:
        # What lies in these belongs to no project, and may be anyone's.
        if parent in (Path.home(), parent.parent) or parent.stat().st_mode & stat.S_ISVTX:
            break
        folders.append(parent)
    roots = [each for each in folders if (each / ".git").exists() or (each / ".hg").exists()]
    root = roots[0] if roots else next(filter(declarations.files_in, folders), start)
    return folders[: folders.index(root) + 1]


def _statements(file: Path, lines: Sequence[Line]) -> Iterator[_Statement]:
    pythons = {release.python: release for release in RELEASES}.values()
    for line in lines:
        if re.search("tensorflow|tf.nightly", line.text, re.I):
            for name, specifiers in {requirements.parsed(line.text, each) for each in pythons}:
                if name in DISTRIBUTIONS:
                    allowed = [each for each in LINES if allows(specifiers, each)]
                    yield _Statement(file, line.text, allowed)


def allows(specifiers: str, line: str) -> bool:
    """Whether any version of that line will do, such as a release candidate that is named."""
    last = int(names.one(line).version.rpartition(".")[2])
    named = re.findall(r"==(\d[^,*]*)(?:,|$)", specifiers)
    versions = [f"{line}.{patch}" for patch in range(last + 1)] + named
    return any(same_line(each, line) and satisfies(each, specifiers) for each in versions)


def _agreed(said: Sequence[_Statement]) -> str:
    for each in said:
        if not each.allowed:
            raise InputError(
                f"{each}, and tfcompat has the releases from {LINES[0]} to {LINES[-1]}. Name the "
                "nearest with --tf."
            )
    common = [line for line in LINES if all(line in each.allowed for each in said)]
    listed = "; ".join(dict.fromkeys(map(str, said)))
    if not common:
        raise InputError(f"The project's requirements disagree: {listed}. {_ASK}")
    later = f"{NEWEST.line.partition('.')[0]}.999"
    bounds = [requirements.parsed(each.text, NEWEST)[1] for each in said]
    if common[-1] == LINES[-1] and all(satisfies(later, each) for each in bounds):
        raise InputError(f"{listed}, which leaves the release open. {_ASK}")
    return common[-1]


def _merged(required: dict[Path, list[Line]], listed: list[Path], release: Release) -> list[Line]:
    """The first file that requires a package decides its version."""
    merged: list[Line] = []
    for file, lines in required.items():
        named = {requirements.parsed(x.text, release)[0] for x in merged if not x.constraint} - {""}
        for line in lines:
            optional = line.constraint and file not in listed
            if not optional and requirements.parsed(line.text, release)[0] not in named:
                merged.append(line._replace(text=_anchored(line.text, file.parent)))
    return list(dict.fromkeys(merged))


def _anchored(text: str, folder: Path) -> str:
    """A path such as ``-e .`` means the project, from whichever folder the command is given."""
    local = _LOCAL.fullmatch(text)
    if not local:
        return text
    return f"{local[1] or ''}{(folder / local[2]).resolve().as_uri()}{local[3] or ''}"


def _shown(path: Path) -> str:
    return os.path.relpath(path) if path.anchor == Path.cwd().anchor else str(path)
