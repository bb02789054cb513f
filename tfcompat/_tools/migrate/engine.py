"""Apply the rules to a document, until none has more to change."""

from __future__ import annotations

import re
from typing import Iterator, NamedTuple, Sequence

import libcst as cst

from tfcompat._tools.migrate import edits, magics
from tfcompat._tools.migrate.documents import Document, lines_of
from tfcompat._tools.migrate.edits import Edit, Finding
from tfcompat._tools.migrate.rules import RULES
from tfcompat._tools.migrate.script import Script
from tfcompat._tools.migrate.tree import CELL_BREAK

UNREADABLE = "TFC001"
_IGNORE = re.compile(r"#\s*tfcompat:\s*ignore\b")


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


def migrate(document: Document) -> Outcome:
    """Each pass parses what the last one wrote, so broken code never gets out.

    Raises:
        SyntaxError: A script does not parse.
    """
    cells, passes = document.cells, []
    while True:
        notices, changed = _one_pass(document, cells)
        passes.append(notices)
        if changed == cells:
            return Outcome(cells, passes[0], notices)
        cells = changed


def _one_pass(document: Document, cells: list[str]) -> tuple[list[Notice], list[str]]:
    notices, python = [], cells
    if document.is_notebook:
        masked = [magics.as_python(cell) for cell in cells]
        python = [code for code, _ in masked]
        for number, (_, error) in zip(document.numbers, masked):
            if error:
                message = f"This cell does not parse, and is left as it is: {error.msg}."
                notices.append(Notice(number, error.lineno or 1, 1, UNREADABLE, message))
    ending = f"\n{CELL_BREAK}" * document.is_notebook
    try:
        script = Script(*("".join(cell + ending for cell in each) for each in (cells, python)))
    except cst.ParserSyntaxError as error:
        raise SyntaxError(error.message, ("", error.editor_line, 1, "")) from error

    chosen: list[Edit] = []
    for code, finding in _findings(script):
        start, end = script.span(finding.node)
        if not any(edit.start <= start and end <= edit.end for edit in chosen):
            *earlier, last = _split(document, script.source[:start])
            lines = lines_of(f"{last}.")
            place = document.numbers[len(earlier)], len(lines), len(lines[-1])
            notices.append(Notice(*place, code, finding.message, bool(finding.edits)))
        if not _collide(finding.edits, chosen):  # Else it waits for the next pass.
            chosen += finding.edits
    ours = [edit.start for edit in chosen if "tfcompat." in edit.text]
    chosen[:0] = edits.our_import(script, min(ours)) if ours else ()
    changed = _split(document, edits.applied(script.source, chosen))
    if document.is_notebook:
        pairs = zip(cells, changed)
        changed = [old if new == f"{old}\n" else re.sub(r"\r?\n\Z", "", new) for old, new in pairs]
    return sorted(notices, key=lambda notice: (notice.cell or 0, *notice[1:4])), changed


def _split(document: Document, source: str) -> list[str]:
    return source.split(CELL_BREAK) if document.is_notebook else [source]


def _findings(script: Script) -> Iterator[tuple[str, Finding]]:
    ignored = {script.line_span(c)[0] for c in script.all(cst.Comment) if _IGNORE.search(c.value)}
    taken = any(
        name.value == "tfcompat" and script.targets(name) and script.name(name) != "tfcompat"
        for name in script.all(cst.Name)
    )
    for code, rule in RULES.items():
        for finding in rule(script):
            if finding.edits and taken:
                reason = "Not rewritten: the script has a tfcompat of its own."
                finding = Finding(finding.node, f"{finding.message} {reason}")
            if script.line_span(finding.node)[0] not in ignored:
                yield code, finding


def _collide(these: Sequence[Edit], those: Sequence[Edit]) -> bool:
    return any(one.reaches(other.start, other.end) for one in these for other in those)
