"""Read and compare version numbers. It needs no TensorFlow."""

from __future__ import annotations

import importlib
import re
from typing import Mapping

from tfcompat._errors import InputError


def major_minor(version: str) -> tuple[int, ...]:
    """Major and minor version, so that ``2.4.0-rc1`` counts as 2.4.

    ``compare`` and ``doctor`` run this in environments that may lack ``packaging``.
    """
    return tuple(map(int, re.findall(r"\d+", version)[:2]))


def same_line(one: str, other: str) -> bool:
    """Whether two versions differ by no more than a patch."""
    return major_minor(one) == major_minor(other)


def own_version() -> str:
    """The version of tfcompat."""
    return importlib.import_module("tfcompat").__version__


def line_of(version: str) -> str:
    """``2.4`` for ``2.4.0-rc1``."""
    return ".".join(map(str, major_minor(version)))


def satisfies(version: str, specifiers: str) -> bool:
    """Whether a version meets specifiers such as ``>=2.8,<2.16``, by pip's rules."""
    from packaging.specifiers import InvalidSpecifier, SpecifierSet
    from packaging.version import InvalidVersion

    try:
        return SpecifierSet(specifiers).contains(version.replace("-tf", ""), prereleases=True)
    except InvalidVersion:
        return False
    except InvalidSpecifier as error:
        raise InputError(f'{specifiers!r} is no range of versions. Write ">=2.8,<2.16".') from error


def line_satisfies(version: str, specifiers: str) -> bool:
    """Like ``satisfies``, but ``2.8`` stands for all of its patches and release candidates."""
    return all(
        satisfies(version if each.count(".") > 1 else line_of(version), each)
        for each in specifiers.split(",")
    )


def requirement(line: str, variables: Mapping[str, str]) -> tuple[str, str] | None:
    """The name and the specifiers in a requirement, if it is one and its markers hold there."""
    from packaging.requirements import InvalidRequirement, Requirement
    from packaging.utils import canonicalize_name

    try:
        wanted = Requirement(line)
    except InvalidRequirement:
        return None
    if wanted.marker and not wanted.marker.evaluate({"extra": "", **variables}):
        return None
    return canonicalize_name(wanted.name), str(wanted.specifier)


def installed_version(distribution: str) -> str | None:
    """The version of a distribution, without importing it. Python 3.7 cannot tell."""
    try:
        return importlib.import_module("importlib.metadata").version(distribution)
    except ImportError:  # Also the base of PackageNotFoundError.
        return None


def unmet_requirement(distribution: str, of: str) -> str | None:
    """What the installed distribution ``of`` requires of another, if that is not what is there."""
    version = installed_version(distribution)
    for line in importlib.import_module("importlib.metadata").requires(of) or ():
        name, specifiers = requirement(line, {}) or ("", "")
        if name == distribution and (version is None or not satisfies(version, specifiers)):
            return name + specifiers
    return None
