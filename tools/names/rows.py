"""Write entries that hold for some lines as the rows of a table."""

from __future__ import annotations

import collections
import itertools
from typing import Iterable, Iterator, Mapping


def rows(by_line: Mapping[str, Iterable[tuple[str, str]]]) -> Iterator[str]:
    """One row for the names that share a module, a run of lines and all else but the name."""
    lines_of, names_of = collections.defaultdict(set), collections.defaultdict(list)
    for line, entries in by_line.items():
        for entry in entries:
            lines_of[entry].add(line)
    for (module, words), lines in sorted(lines_of.items()):
        *target, name = words.split()
        for is_there, run in itertools.groupby(by_line, lines.__contains__):
            if is_there:
                span = list(run)
                names_of[(module, span[0], span[-1], *target)].append(name)
    return (" ".join([*head, *names]) + "\n" for head, names in names_of.items())
