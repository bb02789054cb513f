"""One run of the user's script."""

from __future__ import annotations

import functools
import json
import linecache
import os
import sys
from typing import Any, Callable, Mapping, NamedTuple, Sequence

from tfcompat._common.files import cache_folder
from tfcompat._platform.libraries import Origin, origin_of_file
from tfcompat._tools import children
from tfcompat._tools.compare import assumptions


class Script(NamedTuple):
    """What is run."""

    #: Its path and its arguments.
    command: Sequence[str]
    timeout: float | None = None
    show_output: bool = False


class Place(NamedTuple):
    """Where it is run."""

    label: str
    python: str
    variables: Mapping[str, str]
    #: The number that ``--replicas`` asks for.
    replicas: int | None = None


class How(NamedTuple):
    """What the recorder does beside recording."""

    portable: bool = False
    #: It runs the whole script inside ``strategy_scope``.
    in_scope: bool = False
    #: The folder that a second run leaves its weights in, or takes another's from.
    lead: str | None = None
    follow: str | None = None
    #: The relative size by which a second run moves the initial weights.
    nudge: float = 0.0


class Run(NamedTuple):
    """What the recorder wrote, or why there is nothing."""

    label: str
    record: dict[str, Any] | None
    #: The error, and the file, the line and its text where the user's code had a part in it.
    crash: dict[str, Any] | None = None
    #: Runs it again, with other values for some fields of ``How``. A baseline has none.
    again: Callable[..., Run] | None = None
    asked_replicas: int | None = None
    #: It was read from a baseline, so its time may be another machine's.
    saved: bool = False
    #: Of a run that crashed, the first fields of its record, if it had imported TensorFlow.
    versions: dict[str, Any] | None = None

    @property
    def trainings(self) -> list[dict[str, Any]]:
        """One for each model that was fitted, and for each step of the script's own."""
        return self.record["trainings"] if self.record else []

    @property
    def served(self) -> list[dict[str, Any]]:
        """One for each call that was kept of those that predicted or scored."""
        return (self.record and self.record["served"]) or []

    @property
    def assumed(self) -> list[str]:
        """The keys in ``ASSUMPTIONS`` of the changes that were made to the script."""
        return assumptions.of_record(self.record) if self.record else []

    @property
    def seconds(self) -> float:
        """The time spent in training calls."""
        return sum(training["seconds"] for training in self.trainings)

    @property
    def fault_in_numbers(self) -> str | None:
        """Where a NaN or an infinity first appeared, if one did."""
        places = [each["not_finite"] for each in self.trainings]
        places += [
            f"a result of {each['kind']} number {each['number']}"
            for each in self.served
            if any(result["largest"] is None for result in each["results"])
        ]
        return next((f"{place} is NaN or infinite" for place in places if place), None)

    @property
    def behaviour(self) -> str:
        """The version of TensorFlow that it ran on, or that this behaved as."""
        record = self.record or self.versions or {}
        return str(record.get("behaves_as") or record.get("versions", {}).get("tensorflow", ""))

    @property
    def replicas(self) -> set[int]:
        """The numbers of replicas that its trainings had."""
        counts = {training.get("replicas", 1) for training in self.trainings}
        return counts or {(self.record or {}).get("replicas") or 1}


def record(script: Script, place: Place, how: How, **changes: Any) -> Run:
    """Run the script. ``changes`` are to the fields of ``how``."""
    how = how._replace(**changes)
    purpose = " again, to tell rounding from a change" * bool(how.lead or how.follow or how.nudge)
    print(f"{place.label}: running {script.command[0]}{purpose}", file=sys.stderr, flush=True)
    outcome = children.run(
        place.python,
        "tfcompat._tools.compare.recorder.launch",
        [json.dumps(how._asdict()), *script.command],
        timeout=script.timeout,
        variables=place.variables,
        show_output=script.show_output,
    )
    written = json.loads(outcome.result or "null")
    if outcome.failure:
        return Run(place.label, None, _located(outcome.failure), versions=written)
    if written and "trainings" not in written:
        cause = "The script left by os._exit, before its record could be written."
        return Run(place.label, None, _located(children.Failure(cause, [])), versions=written)
    again = functools.partial(record, script, place, how)
    return Run(place.label, written, None, again, place.replicas)


def _located(failure: children.Failure) -> dict[str, Any]:
    for file, line in reversed(failure.frames):
        # The child's copy of tfcompat is gone by now, and the cache holds the old libraries.
        is_cached = file.startswith(os.path.join(cache_folder(), ""))
        if origin_of_file(file) is Origin.OWN and os.path.exists(file) and not is_cached:
            inside = os.path.abspath(file).startswith(os.getcwd() + os.sep)
            return {
                "error": failure.message,
                "file": os.path.relpath(file) if inside else file,
                "line": line,
                "code": linecache.getline(file, line).strip(),
            }
    return {"error": failure.message, "file": None, "line": None, "code": None}
