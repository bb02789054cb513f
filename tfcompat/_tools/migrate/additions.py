"""Find the place for new lines, such as an import."""

from __future__ import annotations

import bisect
from typing import Iterator, Sequence

import libcst as cst

from tfcompat._tools.migrate import edits, keras_names
from tfcompat._tools.migrate.edits import Addition, Edit
from tfcompat._tools.migrate.scopes import imported, module_of
from tfcompat._tools.migrate.script import Script, UnsafeError
from tfcompat._tools.migrate.tree import Node


def is_tensorflow(path: str) -> bool:
    """Whether importing it imports TensorFlow."""
    return keras_names.is_within(keras_names.public(path), "tf")


def must_come_first(statement: Node) -> bool:
    """Whether it is a docstring or an import from ``__future__``."""
    if isinstance(statement, cst.Expr):
        return isinstance(statement.value, cst.BaseString)
    return isinstance(statement, cst.ImportFrom) and module_of(statement) == "__future__"


def above(script: Script, statement: Node, lines: Sequence[str]) -> Addition:
    """Add lines directly before a statement, on its own line if it shares that."""
    start, margin = script.span(statement)[0], edits.margin(script, statement)
    if not margin.strip() or hasattr(statement, "decorators"):
        return _lines_at(script, script.line_span(statement)[0], statement, lines)
    code = [line for line in lines if line and not line.startswith("#")]
    if any(line.startswith("if ") for line in code):
        raise UnsafeError("the statement shares its line")
    return Addition(start, start, "".join(f"{line}; " for line in code))


def below(script: Script, line: Node, lines: Sequence[str]) -> Addition:
    """Add lines directly after a line of statements, or after a compound one."""
    return _lines_at(script, script.line_span(line)[1], line, lines)


def _lines_at(script: Script, place: int, neighbour: Node, lines: Sequence[str]) -> Addition:
    margin = "" if script.block(neighbour) is script.module else edits.margin(script, neighbour)
    newline = script.module.default_newline
    return Addition(place, place, "".join(margin * bool(each) + each + newline for each in lines))


def below_imports(script: Script, first_use: int, lines: Sequence[str]) -> Addition:
    """Add lines after the imports around TensorFlow's, and before the code at ``first_use``."""
    anchor = _last_import(script, first_use)
    statements = _statements_of(script.module.body[_index_at(script, first_use)])
    if anchor is None or must_come_first(statements[0]):
        return above(script, next(n for n in statements if not must_come_first(n)), lines)
    return below(script, script.module.body[anchor], lines)


def after_imports(script: Script, first_use: int) -> Node:
    """The module's statement that follows the place of ``below_imports``."""
    anchor = _last_import(script, first_use)
    return script.module.body[_index_at(script, first_use) if anchor is None else anchor + 1]


def has_tensorflow_at_top(script: Script, first_use: int) -> bool:
    """Whether one of the module's own statements has imported TensorFlow by then."""
    earlier = (
        paths for index, paths in _top_imports(script) if index < _index_at(script, first_use)
    )
    return any(is_tensorflow(path) for paths in earlier for path in paths)


def _last_import(script: Script, first_use: int) -> int | None:
    body, user = script.module.body, _index_at(script, first_use)
    anchor, has_tensorflow = None, False
    for index, paths in _top_imports(script):
        is_next = anchor == index - 1 and script.in_one_cell(body[index - 1], body[index])
        if index >= user or (has_tensorflow and not is_next):
            break
        anchor, has_tensorflow = index, has_tensorflow or any(map(is_tensorflow, paths))
    return anchor


def our_import(script: Script, first_use: int) -> Iterator[Edit]:
    """``import tfcompat``, unless it is there."""
    aliases = script.visible(script.module, "tfcompat").targets
    if not any(script.block(n) is script.module and script.span(n)[0] < first_use for n in aliases):
        yield below_imports(script, first_use, ["import tfcompat"])


def _statements_of(line: Node) -> Sequence[Node]:
    is_plain = isinstance(line, cst.SimpleStatementLine) and must_come_first(line.body[0])
    return line.body if is_plain else [line]


def _index_at(script: Script, offset: int) -> int:
    """That of the module's statement which holds the offset, or follows it."""
    ends = script.remembered("ends", lambda: [script.line_span(n)[1] for n in script.module.body])
    return bisect.bisect(ends, offset)


def _top_imports(script: Script) -> list[tuple[int, list[str]]]:
    """The index of each of the module's statements that imports, and its paths."""

    def find() -> list[tuple[int, list[str]]]:
        paths = (_paths(script, statement) for statement in script.module.body)
        return [(index, found) for index, found in enumerate(paths) if found]

    return script.remembered("top imports", find)


def _paths(script: Script, statement: Node) -> list[str]:
    if isinstance(statement, cst.Try) or script.is_keras3_test(statement):
        inner = [_paths(script, each) for each in statement.body.body]
        is_imports = all(inner) or not isinstance(statement, cst.Try)
        return [path for paths in inner for path in paths] if is_imports else []
    parts = statement.body if isinstance(statement, cst.SimpleStatementLine) else ()
    imports = (part for part in parts if isinstance(part, (cst.Import, cst.ImportFrom)))
    return [path for each in imports for _, path in imported(each)]
