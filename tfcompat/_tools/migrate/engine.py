"""Apply the rules to a document, until none has more to change."""

from __future__ import annotations

import re
from typing import Iterator, NamedTuple, Sequence

import libcst as cst

from tfcompat._releases import RELEASES, Release
from tfcompat._tools.migrate import edits, exported_magics, magics
from tfcompat._tools.migrate.documents import Document, lines_of
from tfcompat._tools.migrate.edits import Addition, Edit, Finding
from tfcompat._tools.migrate.magics import Aside
from tfcompat._tools.migrate.rules import RULES
from tfcompat._tools.migrate.script import IGNORE, Script
from tfcompat._tools.migrate.tree import CELL_BREAK

UNREADABLE = "TFC001"


class Notice(NamedTuple):
    """A finding, placed. In a notebook, lines count within the cell."""

    cell: int | None
    line: int
    column: int
    code: str
    message: str
    rewritten: bool = False


class Outcome(NamedTuple):
    """What migrating a document gives."""

    cells: list[str]
    #: The findings in the document as it is, and as it is with the new cells.
    before: list[Notice]
    after: list[Notice]


def migrate(document: Document, oldest: Release = RELEASES[0]) -> Outcome:
    """Each pass parses what the last one wrote, so broken code never gets out.

    What is written works from the release ``oldest`` on, wherever the script did.

    Raises:
        SyntaxError: A script does not parse.
    """
    cells, passes = document.cells, []
    while True:
        notices, changed = _one_pass(document, cells, oldest)
        passes.append(notices)
        if changed == cells:
            return Outcome(cells, passes[0], notices)
        cells = changed


class _Placed(NamedTuple):
    """An aside, and where it is in the document."""

    cell: int | None
    aside: Aside
    #: The cell's lines that have the comment which silences them.
    ignored: Sequence[int] = ()
    #: All of its lines stand on one of the document's.
    is_string: bool = False


def _one_pass(
    document: Document, cells: list[str], oldest: Release
) -> tuple[list[Notice], list[str]]:
    readings = [
        magics.read(cell) if document.is_notebook else magics.Reading(cell, []) for cell in cells
    ]
    python = [reading.python for reading in readings]
    script = _parsed(cells, python, f"\n{CELL_BREAK}" * document.is_notebook, oldest)
    notices, asides = [], []
    for number, cell, reading in zip(document.numbers, cells, readings):
        ignored = [at for at, line in enumerate(lines_of(cell), 1) if IGNORE.search(line)]
        asides += [_Placed(number, each, ignored) for each in reading.asides]
        if reading.error:
            notices.append(_unreadable("cell", number, reading.error.lineno or 1, reading.error))
    for call, cell in exported_magics.find(script):
        index, line, column = _place(script, script.span(call)[0])
        number, reading = document.numbers[index], magics.read(cell)
        if not IGNORE.search(script.source[slice(*script.line_span(call))]):
            for code in [reading.python, *(each.python for each in reading.asides)]:
                aside = Aside(line, column, code, "a magic in a string")
                asides.append(_Placed(number, aside, is_string=True))
            if reading.error:
                notices.append(_unreadable("magic", number, line, reading.error))
    notices += _reports_in(asides, python, oldest)

    chosen: list[Edit] = []
    for code, finding in _findings(script):
        start, end = script.span(finding.node)
        if not any(edit.start <= start and end <= edit.end for edit in chosen):
            index, line, column = _place(script, start)
            place = document.numbers[index], line, column
            notices.append(Notice(*place, code, finding.message, bool(finding.edits)))
        if not _collide(finding.edits, chosen):  # Else it waits for the next pass.
            chosen += [e for e in finding.edits if not (isinstance(e, Addition) and e in chosen)]
    ours = [edit.start for edit in chosen if "tfcompat." in edit.text]
    chosen[:0] = edits.our_import(script, min(ours)) if ours else ()
    changed = _split(document, edits.applied(script.source, chosen))
    if document.is_notebook:
        pairs = zip(cells, changed)
        changed = [old if new == f"{old}\n" else re.sub(r"\r?\n\Z", "", new) for old, new in pairs]
    return sorted(notices, key=lambda notice: (notice.cell or 0, *notice[1:4])), changed


def _parsed(cells: Sequence[str], python: Sequence[str], ending: str, oldest: Release) -> Script:
    try:
        source, code = ("".join(cell + ending for cell in each) for each in (cells, python))
        return Script(source, code, oldest)
    except cst.ParserSyntaxError as error:
        raise SyntaxError(error.message, ("", error.editor_line, 1, "")) from error


def _place(script: Script, offset: int) -> tuple[int, int, int]:
    """The index of the cell, and the line and the column within it."""
    *earlier, last = script.source[:offset].split(CELL_BREAK)
    lines = lines_of(f"{last}.")
    return len(earlier), len(lines), len(lines[-1])


def _unreadable(what: str, cell: int | None, line: int, error: SyntaxError) -> Notice:
    message = f"This {what} does not parse, and is left as it is: {error.msg}."
    return Notice(cell, line, 1, UNREADABLE, message)


def _reports_in(
    asides: Sequence[_Placed], python: Sequence[str], oldest: Release
) -> Iterator[Notice]:
    # Asides are read as further cells, so that the document's names hold in them.
    if not asides:
        return
    cells = [*python, *(each.aside.python for each in asides)]
    script = _parsed(cells, cells, f"\n{CELL_BREAK}", oldest)
    for code, finding in _findings(script):
        index, line, column = _place(script, script.span(finding.node)[0])
        if index >= len(python):
            cell, aside, ignored, is_string = asides[index - len(python)]
            if is_string:
                line = column = 1
            line, column = aside.line + line - 1, column + (aside.column - 1) * (line == 1)
            reason = f" Not rewritten: it runs through {aside.runner}." * bool(finding.edits)
            if line not in ignored:
                yield Notice(cell, line, column, code, finding.message + reason)


def _split(document: Document, source: str) -> list[str]:
    return source.split(CELL_BREAK) if document.is_notebook else [source]


def _findings(script: Script) -> Iterator[tuple[str, Finding]]:
    taken = any(
        name.value == "tfcompat" and script.targets(name) and script.name(name) != "tfcompat"
        for name in script.all(cst.Name)
    )
    for code, rule in RULES.items():
        for finding in rule(script):
            if taken and any("tfcompat." in edit.text for edit in finding.edits):
                reason = "Not rewritten: the script has a tfcompat of its own."
                finding = Finding(finding.node, f"{finding.message} {reason}")
            if not script.is_ignored(finding.node):
                yield code, finding


def _collide(these: Sequence[Edit], those: Sequence[Edit]) -> bool:
    return any(one.reaches(other.start, other.end) for one in these for other in those)
