"""Findings, and the edits that settle them."""

from __future__ import annotations

from typing import Callable, Iterable, Iterator, NamedTuple, Sequence

import libcst as cst

from tfcompat._tools.migrate.documents import lines_of
from tfcompat._tools.migrate.script import Script, UnsafeError, imported, module_of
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
    for string in script.all(cst.SimpleString, cst.FormattedString):
        if start <= script.span(string)[0] < end and lines_of(script.text(string))[1:]:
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


def below_imports(script: Script, first_use: int, lines: Sequence[str]) -> Addition:
    """Add lines after the imports around TensorFlow's, and before the code at ``first_use``."""
    anchor, has_tensorflow = None, False
    for statement in _before(script, first_use):
        names = _imports(script, statement)
        if has_tensorflow and not (names and script.in_one_cell(anchor, statement)):
            break
        anchor = statement if names else anchor
        has_tensorflow |= any(name.partition(".")[0] == "tf" for name in names.values())
    user = script.module.body[len(_before(script, first_use)) :]
    place = script.line_span(anchor)[1] if anchor else script.line_span(user[0])[0]
    return Addition(place, place, "".join(line + script.module.default_newline for line in lines))


def our_import(script: Script, first_use: int) -> Iterator[Edit]:
    """``import tfcompat``, unless it is there."""
    earlier = (_imports(script, each) for each in _before(script, first_use))
    if not any(names.get("tfcompat") == "tfcompat" for names in earlier):
        yield below_imports(script, first_use, ["import tfcompat"])


def _before(script: Script, offset: int) -> list[Node]:
    return [each for each in script.module.body if script.line_span(each)[1] <= offset]


def _imports(script: Script, statement: Node) -> dict[str, str]:
    if isinstance(statement, cst.Try):
        tried = [_imports(script, each) for each in statement.body.body]
        return tried[0] if all(tried) else {}
    names = {}
    for part in statement.body if isinstance(statement, cst.SimpleStatementLine) else ():
        if isinstance(part, cst.ImportFrom) and isinstance(part.names, cst.ImportStar):
            names["*"] = script.public(module_of(part))
        elif isinstance(part, (cst.Import, cst.ImportFrom)):
            names.update((bound, script.public(name)) for _, bound, name in imported(part))
    return names


def applied(source: str, edits: Iterable[Edit]) -> str:
    """Apply the edits. Insertions at one place keep their order."""
    parts, done = [], 0
    for edit in sorted(edits, key=lambda edit: edit[:2]):
        parts += [source[done : edit.start], edit.text]
        done = max(done, edit.end)
    return "".join([*parts, source[done:]])
