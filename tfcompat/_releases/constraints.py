"""A release's pins, as a file for the user's own project."""

from __future__ import annotations

from tfcompat._releases import DISTRIBUTIONS, Release

SIGNATURE = "Written by tfcompat."
PLATFORM = "Linux x86-64"


def text_of(release: Release, cpu: bool = False) -> str:
    """Write a release's pins as text.

    Good for ``pip install -r FILE`` and for ``pip install -c FILE tensorflow``.
    """
    pins = release.pinned()
    (tested,) = [name for name in pins if name in DISTRIBUTIONS]
    wheel = tested if cpu else "tensorflow"
    lines = [
        f"# TensorFlow {release.version} and what it needs, as of {release.date}. {SIGNATURE}",
        f"# Python {release.python}",
        f"# Tested on {PLATFORM}, on the CPU.",
        *["# Set TF_USE_LEGACY_KERAS=1, so that tf.keras is tf_keras."] * release.legacy_keras,
        *(f"{wheel if name == tested else name}=={version}" for name, version in pins.items()),
    ]
    return "\n".join([*lines, ""])
