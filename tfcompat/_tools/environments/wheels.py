"""Ask the package index for which Pythons a requirement has a wheel."""

from __future__ import annotations

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Sequence

from tfcompat._releases import RELEASES, Release
from tfcompat._tools.environments import requirements, uv
from tfcompat._tools.environments.requirements import Line

_PYTHONS = list(dict.fromkeys(release.python for release in RELEASES))


class Wheels:
    """The wheels that an environment could get, from the indexes that its requirements name."""

    def __init__(self, release: Release, lines: Sequence[Line]) -> None:
        self._release = release
        texts = [line.text for line in lines if not line.constraint]
        sources = ("-i", "--index-url", "--extra-index-url", "-f", "--find-links", "--no-index")
        self._sources = [text for text in texts if text.startswith(sources)]
        self._wanted = [t for t in texts if requirements.parsed(t, release)[0] and "@" not in t]

    def exist(self, texts: Sequence[str], python: str) -> bool:
        """Whether all of these have one for that Python."""
        options = ["--no-deps", "--only-binary=:all:", f"--python-version={python}"]
        options += ["--python", sys.executable]  # Or uv would download that Python.
        silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with uv.start("pip", "compile", "-", *options, stdin=subprocess.PIPE, **silent) as asked:
            asked.communicate("\n".join([*self._sources, *texts]))
        return not asked.returncode

    def pythons_of(self, text: str) -> list[str]:
        """The Pythons for which it has one."""
        return [each for each in _PYTHONS if self.exist([text.partition(";")[0]], each)]

    def lacking(self) -> dict[str, list[str]]:
        """The requirements that have none for this Python, each with the Pythons that it fits."""
        python = self._release.python
        if not self._wanted or self.exist(self._wanted, python):
            return {}
        with ThreadPoolExecutor(4) as pool:
            found = pool.map(lambda text: self.exist([text], python), self._wanted)
            lacking = [text for text, exists in zip(self._wanted, found) if not exists]
            return dict(zip(lacking, pool.map(self.pythons_of, lacking)))

    def advice(self, lacking: dict[str, list[str]]) -> str:
        """Which requirements have no wheel, and what to do."""
        release = self._release
        facts = [
            f"{text} has no wheel for Python {release.python}"
            + f", only for {', '.join(pythons)}" * bool(pythons)
            for text, pythons in lacking.items()
        ]
        fitting = set(self.pythons_of(release.requirements[0])).intersection(*lacking.values())
        best = [each for each in _PYTHONS if each in fitting][-1:]
        way = "".join(f"Add --python-version {each}, or ask" for each in best) or (
            f"No Python fits TensorFlow {release.name} too, so ask"
        )
        return f"{'. '.join(facts)}. {way} for other versions in a file that you give with -r."
