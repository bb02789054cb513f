"""Runs the checks of ``doctor --verify``, in the environment that is examined."""

from __future__ import annotations

from typing import Any

from tfcompat._tools import children
from tfcompat._tools.doctor.reporting import Reporter
from tfcompat._tools.doctor.verification import CHECKS


def main(folder: str, *options: str) -> None:
    """Choose the devices, and then run each check."""
    reporter, ready = Reporter(folder), []

    def start() -> dict[str, Any]:
        from tfcompat._tools.doctor import guarantees, hardware

        chosen = hardware.choose("cluster" in options)
        ready.append(guarantees.Trials(chosen, folder))
        return hardware.facts_of(chosen)

    def check(name: str) -> None:
        reporter.check(name, lambda: {f"verdict:{name}": ready[0].run(name)})

    with children.reporting_failure(folder):
        if reporter.check("start", start):
            for name in CHECKS:
                check(name)
        reporter.tell(checking=None)
