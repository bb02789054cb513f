"""Make a notebook's cell into Python, line for line.

Code behind a magic that only measures it keeps its columns, so it can be rewritten where it stands.
What else only IPython can read becomes a list of the names in it, which so count as used. Any
Python in that is set aside, to be checked and never changed.
"""

from __future__ import annotations

import ast
import keyword
import re
import warnings
from typing import Iterator, NamedTuple

from tfcompat._tools.migrate.documents import MENTIONS_TENSORFLOW, lines_of

_MAGIC = re.compile(
    r"""([ \t]*)(?:([\w.,: *()\[\]'"]+=\s*)[!%]|[!%?]|[\w.]+\?\??\s*$"""
    r"|(?:pip|conda|cd|ls|cat|cp|mv|rm|mkdir) )"
)
#: A line magic that runs the rest of its line in the notebook, with its options.
_MEASURING = re.compile(
    r"(?:%(?:time(?:[ \t]+--no-raise-error)?"
    r"|timeit(?:[ \t]+-(?:[tcqo]*[nrpv][ \t]*\w+|[tcqo]+))*"
    r"|prun(?:[ \t]+-(?:[rq]*[lsTD][ \t]*\S+|[rq]+))*)(?:[ \t]+--)?[ \t]+)+(?=[^\s!%#-])"
)
_COMPOUND = re.compile(r"(?:for|while|with|if)\b|")
_AROUND_PYTHON = ("time", "timeit", "capture", "prun")
#: The first line of a cell whose body runs in another process.
_OWN_PROGRAM = re.compile(r"%%((writefile|file)\b.*\.py\b|(script\s.*\b)?(python|pypy)[\d.]*\b)")
_NOT_PYTHON = re.compile(
    r"%%(bash|sh|shell|script|sx|system|cmd|html|HTML|javascript|js|latex|markdown|svg|sql|bigquery"
    r"|perl|ruby|R|writefile|file)\b"
)


class Aside(NamedTuple):
    """Python that cannot be rewritten where it stands."""

    #: Of its start, from 1.
    line: int
    column: int
    python: str
    #: What runs it, such as ``%%writefile``.
    runner: str


class Reading(NamedTuple):
    """What a cell holds."""

    python: str
    asides: list[Aside]
    #: Why some of it could not be read.
    error: SyntaxError | None = None


def read(cell: str) -> Reading:
    """A cell, with any cell magics at its top."""
    lines = lines_of(cell)
    top = next((index for index, line in enumerate(lines) if line.strip()), 0)
    magic = re.match(r"\s*(%%(\w+).*)", cell)
    if not magic:
        return _read_lines(lines)
    head, runner = magic[1], f"%%{magic[2]}"
    blank = "".join(map(_ending, lines))
    if _NOT_PYTHON.match(head) and not _OWN_PROGRAM.match(head):
        return Reading(blank, [])

    body = read("".join([*map(_ending, lines[: top + 1]), *lines[top + 1 :]]))
    asides = [*_asides_in(lines[top], top), *body.asides]
    if magic[2] in _AROUND_PYTHON:
        masked = lines_of(body.python)
        masked[top : top + 1] = [_names(head, lines[top])]
        return Reading("".join(masked), asides, body.error)
    if body.error:
        error = body.error if MENTIONS_TENSORFLOW.search(cell) else None  # Else another language.
        return Reading(blank if _OWN_PROGRAM.match(head) else body.python, [], error)
    python = blank if _OWN_PROGRAM.match(head) else _only_names(lines)
    return Reading(python, [Aside(1, 1, body.python, runner), *asides])


def _read_lines(original: list[str]) -> Reading:
    # Only a line at which Python stops is a magic: a ``%`` may also continue an expression.
    lines = list(original)
    asides: list[Aside] = []
    while True:
        error = _error_in("".join(lines))
        if error is None:
            return Reading("".join(lines), asides)
        first = last = min(error.lineno or 1, len(lines)) - 1
        while first and lines[first - 1].rstrip().endswith("\\"):
            first -= 1
        while lines[last].rstrip().endswith("\\") and lines[last + 1 :]:
            last += 1
        match = _MAGIC.match(lines[first])
        if not match:
            return Reading(_only_names(original), [], error)
        start, whole = match[1] + (match[2] or ""), "".join(lines[first : last + 1])
        measuring = _MEASURING.match(lines[first], len(start))
        if measuring:
            lines[first] = start + _unmasked(measuring, is_assigned=bool(match[2]))
            continue
        command = whole[len(start) :]
        asides += _asides_in(" " * len(start) + command, first)
        # %run binds names that we do not see, as an import * does.
        start += "from _ import *; " * (command.startswith("%run ") and not match[2])
        lines[first] = start + _names(command, lines[first])
        lines[first + 1 : last + 1] = map(_ending, lines[first + 1 : last + 1])


def _unmasked(magic: re.Match[str], is_assigned: bool) -> str:
    """The magic's code, behind as many characters of Python as the magic has."""
    code, width = magic.string[magic.end() :], len(magic[0])
    if is_assigned and magic[0].split() == ["%time"]:  # It alone gives the code's own value.
        return " " * width + code
    compound = _COMPOUND.match(code)
    assert compound
    if compound[0]:  # It cannot follow a semicolon, so its keyword moves to the front.
        return compound[0] + " " * width + code[compound.end() :]
    return "_;".ljust(width) + code


def _asides_in(command: str, index: int) -> Iterator[Aside]:
    """The code at the end of a magic whose options we do not know: as much of it as parses."""
    magic = re.match(r"\s*(%+\w+)\s+(?![\s!])", command)
    if not magic or "(" not in command:
        return
    for word in re.compile(r"(?<=\s)[^\s-]").finditer(command, magic.end()):
        if not _error_in(command[word.start() :]):
            before = lines_of(f"{command[: word.start()]}.")
            yield Aside(index + len(before), len(before[-1]), command[word.start() :], magic[1])
            return


def _error_in(code: str) -> SyntaxError | None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            ast.parse(code)
        except SyntaxError as error:
            return error
    return None


def _only_names(lines: list[str]) -> str:
    return "".join(_names(line, line) for line in lines)


def _names(text: str, line: str) -> str:
    names = [word for word in re.findall(r"[A-Za-z_]\w*", text, re.ASCII) if word != "_"]
    return f"[{', '.join(n for n in names if not keyword.iskeyword(n))}]{_ending(line)}"


def _ending(line: str) -> str:
    return line[len(line.rstrip("\r\n")) :]
