"""Findings, and the edits that settle them."""

from __future__ import annotations

from typing import Callable, Iterable, Iterator, NamedTuple, Sequence

import libcst as cst

from tfcompat._tools.migrate.documents import lines_of
from tfcompat._tools.migrate.script import Script, UnsafeError
from tfcompat._tools.migrate.tree import Node


class Edit(NamedTuple):
    """Puts ``text`` in place of a span of the source."""

    start: int
    end: int
    text: str

    def reaches(self, start: int, end: int) -> bool:
        """Whether it changes something within that span."""
        return self.start < end and self.end > start


class Addition(Edit):
    """New lines that several findings may ask for, and that are added once."""


class Finding(NamedTuple):
    """Its edits are made together, or not at all. Without any, it is a report."""

    node: Node
    message: str
    edits: Sequence[Edit] = ()
    #: What the edits change about a run on the script's own release.
    caveat: str = ""


def rewrite(script: Script, node: Node, remedy: str, plan: Callable[[], Iterable[Edit]]) -> Finding:
    """A finding with the edits of ``plan``, or with the reason why there are none."""
    try:
        edits = list(plan())
        for edit in edits:
            _require_room(script, node, edit)
    except UnsafeError as reason:
        return Finding(node, f"{remedy} Not rewritten: {reason}.")
    return Finding(node, remedy, edits)


def _require_room(script: Script, node: Node, edit: Edit) -> None:
    lost = [each for each in script.comments_in(*edit[:2]) if each not in edit.text]
    if lost or script.is_masked(*edit[:2]):
        raise UnsafeError("a comment or a magic is in the way")
    if '"' in edit.text and any(script.ancestors(node, cst.FormattedString)):
        raise UnsafeError("it stands in an f-string")


def replace(script: Script, node: Node, text: str) -> Edit:
    """Replace a node, and keep the parentheses around it."""
    return Edit(*script.span(node), text)


def before(script: Script, node: Node, text: str) -> Edit:
    """Insert ``text``."""
    return Edit(script.span(node)[0], script.span(node)[0], text)


def after(script: Script, node: Node, text: str) -> Edit:
    """Insert ``text``."""
    return Edit(script.span(node)[1], script.span(node)[1], text)


def unwrap(script: Script, outer: Node, inner: Node) -> list[Edit]:
    """Leave only ``inner`` of the expression around it."""
    (start, end), kept = script.span(outer), script.span(inner)
    return [Edit(start, kept[0], ""), Edit(kept[1], end, "")]


def remove(script: Script, statements: Sequence[Node]) -> Iterator[Edit]:
    """Delete simple statements. Their comments stay, and no block is left empty."""
    for statement in statements:
        line, block = script.parent(statement), script.block(statement)
        is_last = block is not script.module and all(
            isinstance(each, cst.SimpleStatementLine) and each.body[0] in statements
            for each in block.body
        )
        if line is block or line.body[1:] or (is_last and line is block.body[-1]):
            yield replace(script, statement, "pass")
        elif line.trailing_whitespace.comment:
            yield Edit(script.span(line)[0], script.span(line.trailing_whitespace.comment)[0], "")
        else:
            yield Edit(*script.line_span(line), "")


def enclose(script: Script, statements: Sequence[Node], header: str) -> Iterator[Edit]:
    """Indent consecutive statements, below a new line."""
    start, end = script.line_span(statements[0])[0], script.line_span(statements[-1])[1]
    for statement in statements:
        for string in script.all(cst.SimpleString, cst.FormattedString, within=statement):
            if lines_of(script.text(string))[1:]:
                raise UnsafeError("indenting would change a string of several lines")
    text = margin(script, statements[0]) + header + script.module.default_newline
    for line in lines_of(script.source[start:end]):
        if line.strip():
            yield Edit(start, start, text + script.module.default_indent)
        start, text = start + len(line), ""


def remove_item(script: Script, items: Sequence[Node], item: Node) -> Edit:
    """Delete one argument of a call, or one of several names of an import, with its comma."""
    index = list(items).index(item)
    start, end = script.span(item)
    if index:
        return Edit(script.span(items[index - 1])[1], end, "")
    if items[1:]:
        return Edit(start, script.span(items[1])[0], "")
    has_comma = isinstance(item.comma, cst.Comma)
    return Edit(start, script.span(item.comma)[1] if has_comma else end, "")


def as_first_positional(script: Script, call: Node, argument: Node) -> Iterator[Edit]:
    """Pass an argument that has a keyword as the first one, without it."""
    start, end = script.span(argument.equal.whitespace_after)[1], script.span(argument)[1]
    if argument is call.args[0]:
        yield Edit(script.span(argument)[0], start, "")
    else:
        yield before(script, call.args[0], f"{script.source[start:end]}, ")
        yield remove_item(script, call.args, argument)


def with_lines(script: Script, statement: Node, lines: Sequence[str]) -> Edit:
    """Put several statements in the place of one."""
    line = script.parent(statement)
    if not isinstance(line, cst.SimpleStatementLine) or line.body[1:]:
        return replace(script, statement, "; ".join(lines))
    return replace(
        script, statement, (script.module.default_newline + margin(script, line)).join(lines)
    )


def margin(script: Script, statement: Node) -> str:
    """The indentation of its line."""
    return script.source[script.line_span(statement)[0] : script.span(statement)[0]]


def applied(source: str, edits: Iterable[Edit], start: int = 0, end: int | None = None) -> str:
    """A span of the source, with the edits made. Insertions at one place keep their order."""
    parts, done = [], start
    for edit in sorted(edits, key=lambda edit: edit[:2]):
        parts += [source[done : edit.start], edit.text]
        done = max(done, edit.end)
    return "".join([*parts, source[done:end]])
