"""Make a notebook's cell into Python, line for line.

What only IPython can read becomes a list of the names in it, which so count as used.
"""

from __future__ import annotations

import ast
import keyword
import re
import warnings

from tfcompat._tools.migrate.documents import lines_of

_AROUND_PYTHON = ("time", "timeit", "capture", "prun")
_MAGIC = re.compile(
    r"([ \t]*)(?:([\w., ]+=\s*)[!%]|[!%?]|[\w.]+\?\??\s*$|(?:pip|conda|cd|ls|cat|cp|mv|rm|mkdir) )"
)


def as_python(cell: str) -> tuple[str, SyntaxError | None]:
    """With an error, nothing of the cell is left but its names."""
    lines = lines_of(cell)
    magic = re.match(r"\s*%%(\w+)", cell)
    if magic and magic[1] not in _AROUND_PYTHON:
        return "\n" * cell.count("\n"), None  # Another language, or another file's code.
    while True:
        error = _error_in("".join(lines))
        if error is None:
            return "".join(lines), None
        index = min(error.lineno or 1, len(lines)) - 1
        while index and lines[index - 1].rstrip().endswith("\\"):
            index -= 1
        match = _MAGIC.match(lines[index])
        if not match:
            return "".join(_names(line, line) for line in lines_of(cell)), error
        _mask(lines, index, match[1] + (match[2] or ""))


def _error_in(code: str) -> SyntaxError | None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            ast.parse(code)
        except SyntaxError as error:
            return error
    return None


def _mask(lines: list[str], first: int, start: str) -> None:
    last = first
    while lines[last].rstrip().endswith("\\") and lines[last + 1 :]:
        last += 1
    whole = lines[first : last + 1]
    lines[first] = start + _names("".join(whole)[len(start) :], whole[0])
    lines[first + 1 : last + 1] = map(_ending, whole[1:])


def _names(text: str, line: str) -> str:
    names = [word for word in re.findall(r"[A-Za-z_]\w*", text, re.ASCII) if word != "_"]
    return f"[{', '.join(n for n in names if not keyword.iskeyword(n))}]{_ending(line)}"


def _ending(line: str) -> str:
    return line[len(line.rstrip("\r\n")) :]
