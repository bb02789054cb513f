"""What the user is told."""

from __future__ import annotations

from typing import Iterable, NamedTuple

#: The codes that belong to no rule.
UNREADABLE, NOT_NAMED, CAVEAT, STAYS = "TFC001", "TFC002", "TFC100", "TFC214"


class Notice(NamedTuple):
    """A finding, placed. In a notebook, lines count within the cell."""

    cell: int | None
    line: int
    column: int
    code: str
    message: str
    rewritten: bool = False

    def at(self, path: object) -> str:
        """As a line of output."""
        cell = f" (cell {self.cell})" if self.cell else ""
        return f"{path}:{self.line}:{self.column}: {self.code} {self.message}{cell}"


def in_order(notices: Iterable[Notice]) -> list[Notice]:
    """By their places."""
    return sorted(notices, key=lambda notice: (notice.cell or 0, *notice[1:4]))
