"""Report on the code behind magics that cannot be rewritten, and on cells that do not parse."""

from __future__ import annotations

from typing import Iterator, NamedTuple, Sequence

from tfcompat._tools.migrate import exported_magics, magics
from tfcompat._tools.migrate.documents import Document, lines_of
from tfcompat._tools.migrate.magics import Aside
from tfcompat._tools.migrate.notices import UNREADABLE, Notice
from tfcompat._tools.migrate.project import Project
from tfcompat._tools.migrate.rules import Rules, findings
from tfcompat._tools.migrate.script import IGNORE, Script
from tfcompat._tools.migrate.tree import CELL_BREAK


class _Placed(NamedTuple):
    """An aside, and where it is in the document."""

    cell: int | None
    aside: Aside
    #: The cell's lines that have the comment which silences them.
    ignored: Sequence[int] = ()
    #: All of its lines stand on one of the document's.
    is_string: bool = False


def reports(
    document: Document, cells: Sequence[str], script: Script, project: Project, rules: Rules
) -> Iterator[Notice]:
    """Those of a document with these cells, of which ``script`` was made."""
    python, placed = list(cells), []
    for index, cell in enumerate(cells) if document.is_notebook else ():
        number, reading = document.numbers[index], magics.read(cell)
        ignored = [at for at, line in enumerate(lines_of(cell), 1) if IGNORE.search(line)]
        python[index] = reading.python
        placed += [_Placed(number, each, ignored) for each in reading.asides]
        if reading.error:
            yield _unreadable("cell", number, reading.error.lineno or 1, reading.error)
    for call, cell in exported_magics.find(script):
        index, line, column = script.place(script.span(call)[0])
        number, reading = document.numbers[index], magics.read(cell)
        if not IGNORE.search(script.source[slice(*script.line_span(call))]):
            for code in [reading.python, *(each.python for each in reading.asides)]:
                aside = Aside(line, column, code, "a magic in a string")
                placed.append(_Placed(number, aside, is_string=True))
            if reading.error:
                yield _unreadable("magic", number, line, reading.error)
    if placed:
        # Asides are read as further cells, so that the document's names hold in them.
        whole = "".join(f"{n}\n{CELL_BREAK}" for n in [*python, *(n.aside.python for n in placed)])
        yield from _found_in(script.revised(whole, whole), len(python), placed, project, rules)


def _unreadable(what: str, cell: int | None, line: int, error: SyntaxError) -> Notice:
    message = f"This {what} does not parse, and is left as it is: {error.msg}."
    return Notice(cell, line, 1, UNREADABLE, message)


def _found_in(
    script: Script, first: int, placed: Sequence[_Placed], project: Project, rules: Rules
) -> Iterator[Notice]:
    for code, finding in findings(script, project, rules):
        index, line, column = script.place(script.span(finding.node)[0])
        if index >= first:
            cell, aside, ignored, is_string = placed[index - first]
            if is_string:
                line = column = 1
            line, column = aside.line + line - 1, column + (aside.column - 1) * (line == 1)
            reason = f" Not rewritten: it runs through {aside.runner}." * bool(finding.edits)
            if line not in ignored:
                yield Notice(cell, line, column, code, finding.message + reason)
