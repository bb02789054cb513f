"""Findings, and the edits that settle them."""

from __future__ import annotations

from typing import Callable, Iterable, Iterator, NamedTuple, Sequence

import libcst as cst

from tfcompat._tools.migrate.documents import lines_of
from tfcompat._tools.migrate.script import Script, UnsafeError, imported
from tfcompat._tools.migrate.tree import Node


class Edit(NamedTuple):
    """Puts ``text`` in place of a span of the source."""

    start: int
    end: int
    text: str

    def reaches(self, start: int, end: int) -> bool:
        """Whether it changes something within that span."""
        return self.start < end and self.end > start


class Finding(NamedTuple):
    """Its edits are made together, or not at all. Without any, it is a report."""

    node: Node
    message: str
    edits: Sequence[Edit] = ()


def rewrite(script: Script, node: Node, remedy: str, plan: Callable[[], Iterable[Edit]]) -> Finding:
    """A finding with the edits of ``plan``, or with the reason why there are none."""
    try:
        edits = list(plan())
        if any(edit.reaches(*span) for edit in edits for span in script.protected):
            raise UnsafeError("a comment or a magic is in the way")
    except UnsafeError as reason:
        return Finding(node, f"{remedy} Not rewritten: {reason}.")
    return Finding(node, remedy, edits)


def replace(script: Script, node: Node, text: str) -> Edit:
    """Parentheses around the node stay."""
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
    for string in script.all(cst.SimpleString, cst.FormattedString):
        if start <= script.span(string)[0] < end and lines_of(script.text(string))[1:]:
            raise UnsafeError("indenting would change a string of several lines")
    margin = script.source[start : script.span(statements[0])[0]]
    text = margin + header + script.module.default_newline
    for line in lines_of(script.source[start:end]):
        if line.strip():
            yield Edit(start, start, text + script.module.default_indent)
        start, text = start + len(line), ""


def our_import(script: Script, first_use: int) -> Iterator[Edit]:
    """``import tfcompat``, after the imports around TensorFlow's, unless it is there."""
    body, newline = script.module.body, script.module.default_newline
    user = next(each for each in body if script.line_span(each)[1] > first_use)
    earlier = [(each, _imports(each)) for each in body[: body.index(user)]]
    if any(names.get("tfcompat") == "tfcompat" for _, names in earlier):
        return
    anchor, has_tensorflow = None, False
    for statement, names in earlier:
        if has_tensorflow and not (names and script.in_one_cell(anchor, statement)):
            break
        anchor = statement if names else anchor
        has_tensorflow |= any(name.partition(".")[0] == "tf" for name in names.values())
    place = script.line_span(anchor)[1] if anchor else script.line_span(user)[0]
    yield Edit(place, place, f"import tfcompat{newline}")


def _imports(statement: Node) -> dict[str, str]:
    parts = statement.body if isinstance(statement, cst.SimpleStatementLine) else ()
    imports = [part for part in parts if isinstance(part, (cst.Import, cst.ImportFrom))]
    return {bound: name for part in imports for _, bound, name in imported(part)}


def applied(source: str, edits: Iterable[Edit]) -> str:
    """Insertions at one place keep their order."""
    parts, done = [], 0
    for edit in sorted(edits, key=lambda edit: edit[:2]):
        parts += [source[done : edit.start], edit.text]
        done = max(done, edit.end)
    return "".join([*parts, source[done:]])
