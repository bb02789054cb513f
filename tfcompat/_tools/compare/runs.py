"""One run of the user's script."""

from __future__ import annotations

import json
import linecache
import os
from typing import Any, Mapping, NamedTuple, Sequence

from tfcompat._platform.libraries import Origin, origin_of_file
from tfcompat._tools import children
from tfcompat._tools.compare import assumptions


class Run(NamedTuple):
    """What the recorder wrote, or why there is nothing."""

    label: str
    record: dict[str, Any] | None
    #: The error, and the file, the line and its text where the user's code had a part in it.
    crash: dict[str, Any] | None = None
    #: It was read from a baseline, so its time may be another machine's.
    saved: bool = False

    @property
    def trainings(self) -> list[dict[str, Any]]:
        """One for each model that was fitted, and for each step function."""
        return self.record["trainings"] if self.record else []

    @property
    def assumed(self) -> list[str]:
        """The keys in ``ASSUMPTIONS`` of the changes that were made to the script."""
        return assumptions.of_record(self.record) if self.record else []

    @property
    def seconds(self) -> float:
        """The time spent in training calls."""
        return sum(training["seconds"] for training in self.trainings)


def record(
    label: str,
    python: str,
    command: Sequence[str],
    *,
    portable: bool,
    timeout: float | None,
    variables: Mapping[str, str],
    show_output: bool,
) -> Run:
    """Run ``command``, a script and its arguments."""
    outcome = children.run(
        python,
        "tfcompat._tools.compare.recorder.launch",
        ["portable" if portable else "plain", *command],
        timeout=timeout,
        variables=variables,
        show_output=show_output,
    )
    if outcome.failure:
        return Run(label, None, _located(outcome.failure))
    return Run(label, json.loads(outcome.result) if outcome.result else None)


def _located(failure: children.Failure) -> dict[str, Any]:
    for file, line in reversed(failure.frames):
        # The child's copy of tfcompat is gone by now.
        if origin_of_file(file) is Origin.OWN and os.path.exists(file):
            inside = os.path.abspath(file).startswith(os.getcwd() + os.sep)
            return {
                "error": failure.message,
                "file": os.path.relpath(file) if inside else file,
                "line": line,
                "code": linecache.getline(file, line).strip(),
            }
    return {"error": failure.message, "file": None, "line": None, "code": None}
