"""Read the names of releases as people type them."""

from __future__ import annotations

import re
from typing import Iterable

from tfcompat._errors import InputError
from tfcompat._releases import RELEASES, Release

_LINES = [release for release in RELEASES if not release.legacy_keras]
_NAME = re.compile(r"(?:v|tf-?)?(latest|\d+\.\d+)(\.\d+)?(-tf[_-]keras)?")


def one(text: str) -> Release:
    """The release that ``2.8``, ``2.8.4``, ``v2.8``, ``latest`` or ``2.22-tf_keras`` means."""
    match = _NAME.fullmatch(text.strip().lower())
    line, patch, legacy = match.groups() if match else (None, None, None)
    for release in reversed(RELEASES):
        if line in (release.line, "latest") and release.legacy_keras == bool(legacy):
            if patch and release.version != release.line + patch:
                raise InputError(
                    f"The pins for TensorFlow {line} are those of its last patch, "
                    f"{release.version}, and were not tested with {text}. Ask for {release.name}."
                )
            return release
    names = " ".join(release.name for release in RELEASES)
    raise InputError(f"{text!r} is no TensorFlow release that tfcompat knows. Choose from: {names}")


def earlier(text: object) -> Release:
    """The release that a program was written for. Any patch counts, and an early 1.x is 1.13."""
    if not isinstance(text, str):
        raise InputError(f'Name the release as text, such as "2.8" or "2.10", not as {text!r}.')
    match = re.fullmatch(r"(?:v|tf-?)?(\d+)\.(\d+)(\.\d+)?", text.strip().lower())
    if match is None:
        raise InputError(
            f'{text!r} names no TensorFlow release. Write one such as "1.15" or "2.8".'
        )
    major, minor, patch = match.groups()
    if major == "1" and int(minor) < 13:
        return _LINES[0]
    line = f"{major}.{minor}"
    known = [release for release in _LINES if release.line == line]
    if not known and (int(major), int(minor)) < (2, 0):
        return one(line)
    release = known[0] if known else _LINES[-1]._replace(line=line, version=f"{line}.0")
    return release._replace(version=line + patch) if patch else release


def several(texts: Iterable[str]) -> list[Release]:
    """Each release once, in the order given. ``2.8..2.12`` is a range, and ``all`` every line."""
    found = []
    for text in " ".join(texts).replace(",", " ").split():
        found += _LINES if text == "all" else _between(text) if ".." in text else [one(text)]
    return list(dict.fromkeys(found))


def _between(text: str) -> list[Release]:
    ends = [one(end) for end in text.split("..", 1)]
    if any(end.legacy_keras for end in ends):
        raise InputError(f"The range {text} cannot end in tf_keras. Name that release by itself.")
    first, last = map(_LINES.index, ends)
    if first > last:
        raise InputError(f"The range {text} runs backwards. Write {ends[1].line}..{ends[0].line}.")
    return _LINES[first : last + 1]
