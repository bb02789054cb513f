"""Apply rules to one document, until none has more to change."""

from __future__ import annotations

import re
import warnings
from typing import Iterator, Mapping, NamedTuple, Sequence

import libcst as cst

from tfcompat._tools.migrate import additions, asides, edits, magics
from tfcompat._tools.migrate.documents import Document
from tfcompat._tools.migrate.edits import Addition, Edit
from tfcompat._tools.migrate.notices import CAVEAT, Notice, in_order
from tfcompat._tools.migrate.project import Project
from tfcompat._tools.migrate.rules import Rules, findings
from tfcompat._tools.migrate.script import Script
from tfcompat._tools.migrate.tree import CELL_BREAK

#: A rewrite may give rise to another, but no chain of them is this long.
_MOST_PASSES = 20


class Rewrite(NamedTuple):
    """A finding that was settled."""

    notice: Notice
    edits: Sequence[Edit]


class Pass(NamedTuple):
    """The rewrites that were made together, and the text that they were made in."""

    cells: list[str]
    source: str
    rewrites: list[Rewrite]


class Outcome(NamedTuple):
    """What migrating a document gives."""

    cells: list[str]
    #: The findings in the document as it is, and as it is with the new cells.
    before: list[Notice]
    after: list[Notice]
    passes: Sequence[Pass] = ()


def parse(document: Document, modules: Mapping[str, Script]) -> Script:
    """Read a document's code.

    Raises:
        SyntaxError: It does not parse.
    """
    try:
        return Script(*_texts(document, document.cells), modules)
    except cst.ParserSyntaxError as error:
        raise SyntaxError(error.message, ("", error.editor_line, 1, "")) from error


def _texts(document: Document, cells: Sequence[str]) -> tuple[str, str]:
    """The cells as one text, and that as Python."""
    if not document.is_notebook:
        return cells[0], cells[0]
    python = [magics.read(cell).python for cell in cells]
    return "".join(f"{n}\n{CELL_BREAK}" for n in cells), "".join(
        f"{n}\n{CELL_BREAK}" for n in python
    )


def migrate(document: Document, script: Script, project: Project, rules: Rules) -> Outcome:
    """Make all the rewrites of the rules.

    Raises:
        SyntaxError: They give code that Python would refuse, or come to no end.
    """
    passes: list[Pass] = []
    cells, listed, caveats = document.cells, [], {}
    for _ in range(_MOST_PASSES):
        notices, rewrites = _one_pass(document, script, project, rules)
        notices += asides.reports(document, cells, script, project, rules)
        caveats.update({each.message: each for each in notices if each.code == CAVEAT})
        listed.append([each for each in notices if each.code != CAVEAT])
        if not rewrites:
            _require_valid(document, cells)
            before, after = (in_order([*listed[at], *caveats.values()]) for at in (0, -1))
            return Outcome(cells, before, after, passes)
        passes.append(Pass(cells, script.source, rewrites))
        cells = rewritten(document, passes[-1], len(rewrites))
        try:
            script = script.revised(*_texts(document, cells))
        except cst.ParserSyntaxError as error:
            raise SyntaxError(error.message) from error
    raise SyntaxError("the rewrites come to no end")


def rewritten(document: Document, made: Pass, count: int) -> list[str]:
    """The cells with the first rewrites of a pass."""
    chosen = [edit for each in made.rewrites[:count] for edit in each.edits]
    # Our import comes before other lines that are added in its place.
    once = sorted(dict.fromkeys(chosen), key=lambda edit: "import tfcompat" not in edit.text)
    source = edits.applied(made.source, once)
    if not document.is_notebook:
        return [source]
    pairs = zip(made.cells, source.split(CELL_BREAK))
    return [old if new == f"{old}\n" else re.sub(r"\r?\n\Z", "", new) for old, new in pairs]


def _one_pass(
    document: Document, script: Script, project: Project, rules: Rules
) -> tuple[list[Notice], list[Rewrite]]:
    notices, rewrites, taken = [], [], _Taken(len(script.source))
    for code, finding in findings(script, project, rules):
        index, line, column = script.place(script.span(finding.node)[0])
        place = document.numbers[index], line, column
        notice = Notice(*place, code, finding.message, bool(finding.edits))
        if finding.edits or not taken.covers(*script.span(finding.node)):
            notices.append(notice)
        if finding.edits and taken.take(finding.edits):  # Else it waits for the next pass.
            rewrites.append(Rewrite(notice, finding.edits))
            notices += [Notice(*place, CAVEAT, finding.caveat, True)] if finding.caveat else []
    return notices, list(_with_our_import(script, rewrites))


def _with_our_import(script: Script, rewrites: Sequence[Rewrite]) -> Iterator[Rewrite]:
    uses = [[edit.start for edit in each.edits if "tfcompat." in edit.text] for each in rewrites]
    first = min((start for starts in uses for start in starts), default=None)
    ours = [] if first is None else list(additions.our_import(script, first))
    for rewrite, starts in zip(rewrites, uses):
        yield Rewrite(rewrite.notice, [*ours, *rewrite.edits]) if starts else rewrite


class _Taken:
    """The places of a text that edits have taken. An insertion takes both of its sides."""

    def __init__(self, length: int) -> None:
        self._replaced, self._inserted = bytearray(length + 1), bytearray(length + 1)
        self._added = bytearray(length + 1)

    def covers(self, start: int, end: int) -> bool:
        return start < end and self._replaced.find(0, start, end) < 0

    def take(self, these: Sequence[Edit]) -> bool:
        """Take the places of all the edits, if they are free."""
        if any(map(self._collides, these)):
            return False
        for edit in these:
            if edit.start < edit.end:
                self._replaced[edit.start : edit.end] = b"\1" * (edit.end - edit.start)
            else:
                (self._added if isinstance(edit, Addition) else self._inserted)[edit.start] = 1
        return True

    def _collides(self, edit: Edit) -> bool:
        start, end, _ = edit
        sides = self._replaced[max(start - 1, 0) : start + 1]
        if isinstance(edit, Addition):
            return start > 0 and all(sides)
        if start == end:
            return any(sides) or bool(self._inserted[start])
        inside = self._replaced[start:end], self._added[start + 1 : end]
        return any(map(any, (*inside, self._inserted[start : end + 1])))


def _require_valid(document: Document, cells: Sequence[str]) -> None:
    """Python refuses more than its grammar does, such as a late import from ``__future__``."""
    for old, new in zip(document.cells, cells):
        error = _error_in(document, new) if new != old else None
        if error and not _error_in(document, old):
            raise error


def _error_in(document: Document, cell: str) -> SyntaxError | None:
    reading = magics.read(cell) if document.is_notebook else magics.Reading(cell, [])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            compile(reading.python, "", "exec", dont_inherit=True)
        except SyntaxError as error:
            return error
    return reading.error
