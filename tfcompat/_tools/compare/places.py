"""The environments, behaviours and numbers of replicas in which a script is run."""

from __future__ import annotations

import contextlib
import os
import sys
from pathlib import Path
from typing import NamedTuple, Sequence

from tfcompat._behave_as import plan
from tfcompat._behave_as.switch import variables_for
from tfcompat._releases import Release
from tfcompat._tools import children
from tfcompat._tools.compare import runs
from tfcompat._tools.compare.runs import How, Place, Run, Script
from tfcompat._tools.environments import cache, standalone_keras
from tfcompat._tools.environments.preparing import Preparation
from tfcompat._tools.environments.requirements import Line

HERE = Place("here", sys.executable, {})


class Maker(NamedTuple):
    """Builds what a script needs, and keeps it in ``held``."""

    held: contextlib.ExitStack
    script: Path
    python_version: str | None
    without: Sequence[str]

    def check(self, release: Release, named: Release | None) -> None:
        """Refuse a behaviour that the release cannot take on, before anything is built."""
        if named:
            plan.make(named, release.version)

    def of_release(self, release: Release, wanted: Sequence[Line]) -> Place:
        """A cached environment with that release."""
        wanted = [*wanted, *standalone_keras.needed_by(self.script, release, list(wanted))]
        python = self.held.enter_context(cache.environment(release, wanted, self.python_version))
        return Place(release.name, python, {"TF_USE_LEGACY_KERAS": str(int(release.legacy_keras))})

    def behaving(self, place: Place, named: Release | None) -> Place:
        """The same place, with the label and the variables that ``--as`` calls for."""
        label = place.label
        if named:
            preparation = Preparation(named, place.python, self.without)
            preparation.fetch_for_a_run()
            label += "" if preparation.plan.is_native else f" as {named.line}"
        variables = {**place.variables, **variables_for(named, self.without, os.environ)}
        return Place(label, place.python, variables)


def of_interpreter(given: str) -> Place:
    """The user's own environment."""
    return Place(given, children.interpreter(given), {})


def with_replicas(places: Sequence[Place], counts: Sequence[int]) -> list[Place]:
    """Each place with each number of replicas, if any is given."""
    return [
        Place(
            f"{place.label} on {count} replica{'s' * (count > 1)}",
            place.python,
            {**place.variables, "TFCOMPAT_REPLICAS": str(count)},
            count,
        )
        for place in places
        for count in counts
    ] or list(places)


def run_in(place: Place, script: Script, portable: bool) -> Run:
    """Run the script. In portable mode, one that only fits and has no strategy is given ours."""
    run = runs.record(script, place, How(portable))
    lacks_strategy = run.record and run.record["replicas"] is None and (place.replicas or 1) > 1
    only_fits = {each["through"] for each in run.trainings} == {"fit_dataset"}
    if portable and lacks_strategy and only_fits and run.replicas == {1}:
        return runs.record(script, place, How(portable, in_scope=True))
    return run
