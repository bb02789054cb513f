"""What ``behave_as`` returns."""

from __future__ import annotations

import dataclasses
from typing import Iterator

from tfcompat._releases.changes import Change


@dataclasses.dataclass(frozen=True, repr=False)
class BehaviorReport:
    """The changes that lie between the named release and the installed one."""

    release: str
    installed: str
    #: Those that were undone.
    changes: tuple[Change, ...]
    #: Those that were left as they are today.
    without: tuple[Change, ...]

    def __iter__(self) -> Iterator[Change]:
        return iter(self.changes)

    def __len__(self) -> int:
        return len(self.changes)

    def __repr__(self) -> str:
        """One line, since a notebook shows it."""
        count = f"{len(self.changes)} changes undone"
        return f"<TensorFlow {self.installed} behaves as {self.release}: {count}>"

    def __str__(self) -> str:
        lines = [f"TensorFlow {self.installed} behaves as {self.release}."]
        for heading, changes in (("Undone:", self.changes), ("Left out:", self.without)):
            lines += [heading] * bool(changes)
            lines += [f"  {each.name} ({each.release}): {each.summary}" for each in changes]
        return "\n".join(lines)
