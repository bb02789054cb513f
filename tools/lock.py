"""Write the pin files from the release table: ``python -m tools.lock [NAME ...]``."""

from __future__ import annotations

import subprocess
import sys

from uv import find_uv_bin

from tfcompat._releases import RELEASES, Release
from tfcompat._tools.environments.pythons import find_or_fetch
from tools.matrix import HOME, select


def lock(release: Release) -> None:
    """Resolve one release's dependencies as of its date."""
    resolved = subprocess.run(
        [
            *(find_uv_bin(), "pip", "compile", "-", "--quiet", "--no-header", "--no-annotate"),
            *("--python", str(find_or_fetch(release.python, HOME))),
            *("--exclude-newer", f"{release.date}T00:00:00Z"),
        ],
        input="\n".join(release.requirements),
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    ).stdout
    header = f"# TensorFlow {release.name}, Python {release.python}, Linux x86-64, {release.date}\n"
    release.pins.write_text(header + resolved)


if __name__ == "__main__":
    for each in select(sys.argv[1:]) or RELEASES:
        lock(each)
