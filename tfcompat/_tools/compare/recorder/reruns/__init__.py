"""Second runs of a script, which tell rounding from a change. Unlike the first, they meddle."""

from __future__ import annotations

from tfcompat._tools.compare.recorder.journal import Rerun
from tfcompat._tools.compare.recorder.reruns.lockstep import Follower, Leader
from tfcompat._tools.compare.recorder.reruns.nudging import Nudger
from tfcompat._tools.compare.runs import How


def rerun_for(how: How) -> Rerun:
    """The part that this run is to play."""
    if how.lead:
        return Leader(how.lead)
    if how.follow:
        return Follower(how.follow)
    return Nudger(how.nudge) if how.nudge else Rerun()
