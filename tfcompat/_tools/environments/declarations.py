"""Read what a project's files require, in pip's spelling. Nothing in them is run.

What is optional or only locked is a constraint: it can name the release, and installs nothing.
"""

from __future__ import annotations

import configparser
import importlib
import json
import re
import sys
from pathlib import Path
from typing import Any, Callable, Iterable, Iterator, Mapping

from tfcompat._errors import InputError, UnsupportedError
from tfcompat._tools import text_files
from tfcompat._tools.environments import conda, requirements, setup_py
from tfcompat._tools.environments.requirements import Line

_LARGEST = 20_000_000
_MALFORMED = (SyntaxError, ValueError, TypeError, AttributeError, KeyError, RecursionError)


def files_in(folder: Path) -> list[Path]:
    """The files in which a folder may declare requirements, the most usual first."""
    found = (path for pattern in _READERS for path in sorted(folder.glob(pattern)))
    return list(dict.fromkeys(path for path in found if path.is_file()))


def read(path: Path) -> list[Line]:
    """What one of those files requires."""
    if path.stat().st_size > _LARGEST:
        raise InputError(f"{path} is larger than {_LARGEST // 10**6} MB.")
    try:
        return list(_reader(path)(path))
    except InputError:
        raise
    except (*_MALFORMED, MemoryError, configparser.Error) as error:
        raise InputError(f"Cannot read {path}: {' '.join(str(error).split())[:200]}.") from error


def is_for_pip(path: Path) -> bool:
    """Whether ``pip install -r`` takes the file."""
    return _reader(path) is _text_file and not conda.is_export(requirements.read([path]))


def _reader(path: Path) -> Callable[[Path], Iterable[Line]]:
    return next(reader for pattern, reader in _READERS.items() if path.match(pattern))


def _lines(required: Iterable[str], optional: Iterable[Iterable[str]] = ()) -> Iterator[Line]:
    for constraint, group in [(False, required), *((True, each) for each in optional)]:
        texts = (requirements.uncommented(each).strip() for each in group if isinstance(each, str))
        yield from (Line(text, constraint) for text in texts if text)


def _text_file(path: Path) -> Iterable[Line]:
    lines = requirements.read([path])
    return conda.for_pip(line.text for line in lines) if conda.is_export(lines) else lines


def _setup_py(path: Path) -> Iterator[Line]:
    given = setup_py.Arguments(text_files.read_text(path))
    return _lines(given.strings("install_requires"), [given.strings("extras_require")])


def _setup_cfg(path: Path) -> Iterator[Line]:
    config = configparser.ConfigParser(interpolation=None, strict=False)
    config.read_string(text_files.read_text(path))
    extras: Mapping[str, str] = dict(config).get("options.extras_require") or {}
    values = [config.get("options", "install_requires", fallback=""), *extras.values()]
    values = ["" if value.startswith("file:") else value for value in values]
    required, *optional = (value.split("\n" if "\n" in value else ";") for value in values)
    return _lines(required, optional)


def _pyproject(path: Path) -> Iterator[Line]:
    document = _toml(path)
    project, poetry = document.get("project", {}), document.get("tool", {}).get("poetry", {})
    extras = project.get("optional-dependencies", {}).values()
    groups = document.get("dependency-groups", {}).values()
    yield from _lines(project.get("dependencies", ()), [*extras, *groups])
    tables = [group.get("dependencies", {}) for group in poetry.get("group", {}).values()]
    yield from _tables(poetry.get("dependencies", {}), poetry.get("dev-dependencies", {}), *tables)


def _pipfile(path: Path) -> Iterator[Line]:
    document = _toml(path)
    return _tables(document.get("packages", {}), document.get("dev-packages", {}))


def _pipfile_lock(path: Path) -> Iterator[Line]:
    return _tables({}, json.loads(text_files.read_text(path)).get("default", {}))


def _lock(path: Path) -> Iterator[Line]:
    packages = [each for each in _toml(path).get("package", ()) if "version" in each]
    # A lock has the packages of every platform, such as tensorflow-macos beside tensorflow.
    plain = [each for each in packages if each["name"] == "tensorflow"]
    return _lines((), [[f"{each['name']}=={each['version']}" for each in plain or packages]])


def _conda(path: Path) -> Iterator[Line]:
    yaml = _library("yaml")
    try:
        # This loader leaves 2.10 a text.
        document = yaml.load(text_files.read_text(path), yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise ValueError(error) from error
    entries = document.get("dependencies", ()) if isinstance(document, dict) else ()
    for entry in entries:
        if isinstance(entry, dict):
            texts = [line.text for line in _lines(entry.get("pip", ()))]
            yield from requirements.read_lines(texts, path)
    yield from conda.for_pip(entry for entry in entries if isinstance(entry, str))


def _tables(required: dict[str, Any], *optional: dict[str, Any]) -> Iterator[Line]:
    """Poetry's and Pipenv's tables, which give each name a version, or a table that holds one."""
    for table in (required, *optional):
        for name, value in table.items():
            for each in value if isinstance(value, list) else [value]:
                entry = each if isinstance(each, dict) else {"version": each}
                if name != "python":
                    unasked = table is not required or bool(entry.get("optional"))
                    yield Line(_requirement(name, entry), unasked)


def _requirement(name: str, entry: dict[str, Any]) -> str:
    name += f"[{','.join(entry['extras'])}]" if entry.get("extras") else ""
    if "git" in entry:
        revision = "".join(f"@{entry[k]}" for k in ("ref", "rev", "tag", "branch") if k in entry)
        return f"{name} @ git+{re.sub('^git[+]', '', entry['git'])}{revision}"
    if "url" in entry or "file" in entry:
        return f"{name} @ {entry.get('url') or entry['file']}"
    if "path" in entry:
        return f"./{entry['path']}"
    markers = [f"({entry['markers']})"] if "markers" in entry else []
    markers += [f"sys_platform == '{entry['platform']}'"] if "platform" in entry else []
    markers += [f"sys_platform {entry['sys_platform']}"] if "sys_platform" in entry else []
    pythons = re.findall(r"([<>=!]=?)([\d.]*\d)(?!\.?[\d*])", _range(entry.get("python", "")))
    markers += [f"python_full_version {sign} '{version}'" for sign, version in pythons]
    return name + _range(entry.get("version", "")) + "; " * bool(markers) + " and ".join(markers)


def _range(text: str) -> str:
    """Poetry's ``^2.4``, ``~2.4`` and ``2.4.1`` as pip writes them. pip has no "or"."""
    parts = []
    for sign, version in [] if "|" in text else re.findall(r"([<>=!~^]*)\s*(\d[^\s,]*)", text):
        if sign in ("^", "~"):
            numbers = [int(each) for each in re.findall(r"\d+", version)[:3]]
            leading = next((at for at, number in enumerate(numbers) if number), len(numbers) - 1)
            at = leading if sign == "^" else min(1, len(numbers) - 1)
            parts += [f">={version}", "<" + ".".join(map(str, [*numbers[:at], numbers[at] + 1]))]
        else:
            parts.append(("==" if sign in ("", "=") else sign) + version)
    return ",".join(parts)


def _toml(path: Path) -> dict[str, Any]:
    library = _library("tomllib" if sys.version_info >= (3, 11) else "tomli")
    return library.loads(text_files.read_text(path))


def _library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise UnsupportedError(
            f"Reading the project's files takes {name}. Install tfcompat's extra [compare], or "
            "name the release with --tf."
        ) from error


_READERS: dict[str, Callable[[Path], Iterable[Line]]] = {
    "requirements.txt": _text_file,
    "*[Rr]equirement*.txt": _text_file,
    "requirements/*.txt": _text_file,
    "requirements*.in": _text_file,
    "pyproject.toml": _pyproject,
    "setup.cfg": _setup_cfg,
    "setup.py": _setup_py,
    "Pipfile": _pipfile,
    "*env*.y*ml": _conda,
    "*conda*.y*ml": _conda,
    "Pipfile.lock": _pipfile_lock,
    "poetry.lock": _lock,
    "uv.lock": _lock,
}
