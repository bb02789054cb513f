"""Which of our environments is that of the release that saved a file."""

from __future__ import annotations

import re

from tfcompat._platform.versions import major_minor
from tfcompat._releases import RELEASES, Release, names

#: Up to 2.4 ``tf.keras`` had versions of its own, each for several lines. The last opens them all.
_BUNDLED = {"2.1.6-tf": "1.13", "2.2.4-tf": "1.15", "2.3.0-tf": "2.2", "2.4.0": "2.4"}


def release_of(keras: str, is_folder: bool) -> tuple[Release, list[str]] | None:
    """The release, and what else to install. The version is text from an untrusted file."""
    if keras in _BUNDLED:
        return names.one("2.1" if is_folder and keras == "2.2.4-tf" else _BUNDLED[keras]), []
    if not re.fullmatch(r"\d\.\d{1,2}\.\d{1,2}", keras):
        return None
    line = major_minor(keras)
    if line < (2, 4):
        return names.one("1.13" if line < (2, 3) else "1.15"), [f"keras=={keras}"]
    if (2, 15) < line < (3,):
        return next((each, []) for each in RELEASES if each.legacy_keras)
    fitting = (each for each in RELEASES if _keras_of(each) >= line and not each.legacy_keras)
    return next(((each, []) for each in fitting), None)


def _keras_of(release: Release) -> tuple[int, ...]:
    return major_minor(release.pinned().get("keras", release.line))
