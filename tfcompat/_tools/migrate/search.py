"""Find the scripts and notebooks below some paths."""

from __future__ import annotations

from pathlib import Path
from typing import Iterator, List, Sequence, Tuple

from pathspec import GitIgnoreSpec

from tfcompat._errors import InputError
from tfcompat._platform.libraries import PACKAGE_FOLDERS
from tfcompat._tools import text_files

_SUFFIXES = (".py", ".ipynb")
_NOT_THE_USERS = (*PACKAGE_FOLDERS, "node_modules", "__pycache__")
_IN_AN_ENVIRONMENT = ("pyvenv.cfg", "conda-meta")
#: Each .gitignore that applies, with its folder, from the outside in.
Ignores = List[Tuple[Path, GitIgnoreSpec]]


def files(paths: Sequence[Path]) -> list[Path]:
    """Each file once. One that is named is taken, wherever it is."""
    found: dict[tuple[int, int], Path] = {}
    for path in paths:
        if not path.exists():
            raise InputError(f"There is no file or folder {path}.")
        for file in _below(path, _inherited(path.resolve())) if path.is_dir() else [path]:
            found.setdefault((file.stat().st_dev, file.stat().st_ino), file)
    return list(found.values())


def neighbours(folder: Path) -> list[Path]:
    """The scripts in a folder, and those in the whole package that it is a part of."""
    root = package_root(folder)
    if root == folder:
        return sorted(folder.glob("*.py"))
    package = root / folder.relative_to(root).parts[0]
    return [*sorted(root.glob("*.py")), *(n for n in files([package]) if n.suffix == ".py")]


def package_root(folder: Path) -> Path:
    """The nearest folder that is no package, from this one up."""
    chain = [folder, *folder.parents]
    return next((each for each in chain if not (each / "__init__.py").exists()), folder)


def shown(path: Path) -> Path:
    """From the current folder, if it lies there."""
    here = Path.cwd().resolve()
    return path.relative_to(here) if here in path.parents else path


def _below(folder: Path, ignores: Ignores) -> Iterator[Path]:
    real = folder.resolve()
    ignores = ignores + _own(real)
    for path in sorted(folder.iterdir()):
        if path.is_symlink():  # It may lead out of the project, or in a circle.
            continue
        if path.is_dir():
            if not _is_foreign(path) and not _is_ignored(real / path.name, "/", ignores):
                yield from _below(path, ignores)
        elif path.suffix.lower() in _SUFFIXES and not _is_ignored(real / path.name, "", ignores):
            yield path


def is_environment(folder: Path) -> bool:
    """Whether it holds installed packages."""
    is_made = any((folder / name).exists() for name in _IN_AN_ENVIRONMENT)
    return is_made or folder.name in _NOT_THE_USERS


def _is_foreign(folder: Path) -> bool:
    return is_environment(folder) or folder.name.startswith(".")


def _inherited(folder: Path) -> Ignores:
    """Those of the folders above, within its repository, unless they ignore it as a whole."""
    ignores: Ignores = []
    for child, parent in zip([folder, *folder.parents], folder.parents):
        if (child / ".git").exists():
            return [] if _is_ignored(folder, "/", ignores) else ignores
        ignores = _own(parent) + ignores
    return []


def _own(folder: Path) -> Ignores:
    path = folder / ".gitignore"
    if not path.is_file():
        return []
    try:
        return [(folder, GitIgnoreSpec.from_lines(text_files.read_text(path).splitlines()))]
    except ValueError as error:
        raise InputError(f"Cannot use {path}: {error}") from error


def _is_ignored(path: Path, ending: str, ignores: Ignores) -> bool:
    for folder, spec in reversed(ignores):
        name = path.relative_to(folder).as_posix() + ending
        # Python 3.7's pathspec has no check_file, which would tell whether any line applies.
        if any(pattern.match_file(name) is not None for pattern in spec.patterns):
            return spec.match_file(name)
    return False
