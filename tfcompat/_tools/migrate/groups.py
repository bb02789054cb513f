"""Sort files into projects: those that import one another."""

from __future__ import annotations

import collections
import functools
import re
from pathlib import Path
from typing import Iterable, Iterator, Mapping, Sequence

from tfcompat._errors import InputError
from tfcompat._tools.environments.standalone_keras import imported_modules
from tfcompat._tools.migrate import documents, search

_LIBRARIES = ("tensorflow", "keras", "numpy", "tfcompat")


class File:
    """A script or a notebook. It has a document, or else an error."""

    def __init__(self, path: Path, is_named: bool = True) -> None:
        self.path = path
        #: The user has asked for it. The others are only read.
        self.is_named = is_named
        #: The files that it imports, by the names that it has for them.
        self.modules: dict[str, File] = {}
        self.document: documents.Document | None = None
        self.error: Exception | None = None
        try:
            self.document = documents.read(path)
        except (InputError, OSError, SyntaxError, ValueError, RecursionError) as error:
            self.error = error
        self.code = "\n".join(self.document.cells) if self.document else ""


def read(paths: Sequence[Path]) -> list[File]:
    """The files below the paths, those beside a file that is named, and all that they import."""
    files = [File(path) for path in search.files(paths)]
    known = {file.path.resolve(): file for file in files}
    beside = {path.resolve().parent for path in paths if path.is_file()}
    tops = {path.resolve() for path in paths if path.is_dir()}
    by_stem = {path.stem: path for path in reversed(list(known))}

    def file_at(path: Path) -> File:
        if path not in known:
            known[path] = File(search.shown(path), is_named=False)
            files.append(known[path])
        return known[path]

    for path in (path for folder in sorted(beside) for path in search.neighbours(folder)):
        file_at(path.resolve())
    for file in files:  # It grows.
        for module, path in _imports(file, _roots(file.path.resolve().parent, tops), by_stem):
            file.modules[module] = file_at(path.resolve())
    return files


def _roots(folder: Path, tops: set[Path]) -> list[Path]:
    """The folders from which a file in this one may import, the nearest first."""
    chain = [folder, *folder.parents]
    last = max((at for at, each in enumerate(chain) if each in tops), default=0)
    last = max(last, chain.index(search.package_root(folder)))
    return [*chain[: last + 1], chain[last] / "src"]


def _imports(
    file: File, roots: Sequence[Path], by_stem: Mapping[str, Path]
) -> Iterator[tuple[str, Path]]:
    for module in dict.fromkeys(imported_modules(file.code)):
        name = module.lstrip(".")
        level, parts = len(module) - len(name), name.split(".") if name else []
        if not module or (not level and parts[0] in _LIBRARIES):
            continue
        folders = [roots[0].joinpath(*[".."] * (level - 1))] if level else roots
        for depth in range(bool(parts), len(parts) + 1):  # Its packages run too.
            found = next(
                filter(None, (_module_at(n.joinpath(*parts[:depth])) for n in folders)), None
            )
            if found is None and "sys.path" in file.code and module == name == parts[0]:
                found = by_stem.get(name)
            if found:
                yield "." * level + ".".join(parts[:depth]), found


def _module_at(path: Path) -> Path | None:
    return next((n for n in (path / "__init__.py", Path(f"{path}.py")) if n.is_file()), None)


def projects(files: Sequence[File]) -> Iterator[list[File]]:
    """Each group with a named file. A helper without TensorFlow joins no two groups into one."""
    importers = collections.defaultdict(list)
    for file in files:
        for module in file.modules.values():
            importers[module].append(file)
    mentioning = [file for file in files if file.document and file.document.mentions_tensorflow()]
    with_tensorflow = _reached(mentioning, importers)
    imports = {file: list(file.modules.values()) for file in files}
    links = {n: [m for m in [*imports[n], *importers[n]] if m in with_tensorflow] for n in files}
    order, done = {file: index for index, file in enumerate(files)}, set()
    for file in files:
        if file in with_tensorflow and file.is_named and file not in done:
            linked = _reached([file], links)
            done |= linked
            yield sorted(_reached(linked, imports), key=order.__getitem__)


def _reached(start: Iterable[File], links: Mapping[File, Sequence[File]]) -> set[File]:
    found = set(start)
    pending = list(found)
    while pending:
        new = set(links[pending.pop()]) - found
        found |= new
        pending += new
    return found


def entry_point(files: Sequence[File]) -> File:
    """The file that is most likely run to train."""
    imported = {module for file in files for module in file.modules.values()}
    named_so = functools.partial(re.search, "train|main|run")
    return min(files, key=lambda n: (n in imported, not n.is_named, not named_so(n.path.stem)))
