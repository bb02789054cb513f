"""Answer whether a project can move from its own release to the newest, and how."""

from __future__ import annotations

import shlex
import sys
from pathlib import Path
from typing import Sequence

from tfcompat._errors import InputError
from tfcompat._releases import KERAS2_LINES, NEWEST, Release
from tfcompat._tools.compare.places import Maker
from tfcompat._tools.compare.runs import Place
from tfcompat._tools.compare.verdicts import REFERENCE, Verdict
from tfcompat._tools.environments import project
from tfcompat._tools.environments.requirements import Line


class Upgrade:
    """Tries the project's release, the newest, and the newest behaving as the project's."""

    def __init__(self, script: Path, named: Release | None) -> None:
        """``named`` is the release of ``--as``, if the user has given one."""
        self.declared = project.release_of(script)
        own = self._own = self.declared.release
        if own.name == NEWEST.name:
            raise InputError(
                f"{self.declared.sentence} That is the newest, so there is no upgrade to try. Name "
                "the releases to compare, as in --tf 2.8 latest."
            )
        self._named = named or (own if own.line in KERAS2_LINES else None)

    def places(self, maker: Maker, wanted: Sequence[Line] | None) -> list[Place]:
        """Those three, in that order. ``wanted`` replaces the packages that it declares."""
        maker.check(NEWEST, self._named)
        own = maker.of_release(self._own, wanted or self.declared.dependencies())
        if not wanted and self.declared.dependencies() != self.declared.dependencies(NEWEST):
            print(f"On {NEWEST.line}, its other packages get versions of today.", file=sys.stderr)
        # The Python that was chosen is the old release's.
        newest = maker._replace(python_version=None).of_release(
            NEWEST, wanted or self.declared.dependencies(NEWEST)
        )
        behaving = [maker.behaving(newest, self._named)] if self._named else []
        return [maker.behaving(own, None), maker.behaving(newest, None), *behaving]

    def advice(self, verdicts: Sequence[Verdict], command: Sequence[str]) -> str:
        """The cheapest way that keeps the results."""
        own, newest, *behaving = verdicts
        script, *arguments = map(shlex.quote, command)

        def run(options: str) -> str:
            return " ".join(
                ["tfcompat run", script, options, *["--"] * bool(arguments), *arguments]
            )

        if own.word != REFERENCE:
            return (
                f"First make the script run on {self._own.name}: it gave nothing to compare with."
            )
        if newest.ok:
            return f"You can upgrade to {NEWEST.line} as the script stands."
        if self._named and behaving[0].ok:
            return (
                f"You can upgrade to {NEWEST.line} without an edit, and keep the results. Install "
                f"it, and start the script with: {run(f'--as {self._named.line}')}"
            )
        return (
            f"No way to {NEWEST.line} was shown to keep the results. Until the differences above "
            f"are settled, start the script with: {run(f'--tf {self._own.name}')}"
        )
