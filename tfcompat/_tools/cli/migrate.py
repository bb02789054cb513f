"""Rewrite TensorFlow's own set-up calls in scripts and notebooks, and report what will break."""

from __future__ import annotations

import argparse
import difflib
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, Iterator, Sequence

from tfcompat._errors import InputError, UnsupportedError
from tfcompat._tools import text_files
from tfcompat._tools.cli.shared import print_json
from tfcompat._tools.migrate import documents

if TYPE_CHECKING:
    from tfcompat._tools.migrate.engine import Notice


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="files or folders")
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--write", action="store_true", help="change the files, in place of printing a diff")
    mode("--check", action="store_true", help="only report, also what would be rewritten")


def run(options: argparse.Namespace) -> int:
    try:
        from tfcompat._tools.migrate import engine, search  # noqa: F401
    except ImportError as error:
        raise UnsupportedError(f"{error}. Install tfcompat's extra [migrate].") from error

    results: list[dict[str, Any]] = []
    refused, paths = [], search.files(options.paths)
    for path in paths:
        try:
            notices, diff = _migrate(path, options.write)
        except (InputError, OSError) as error:
            refused.append(str(error))
            print(f"tfcompat migrate: {error}", file=sys.stderr)
            continue
        if notices or diff:
            findings = [notice._asdict() for notice in notices]
            results.append({"path": str(path), "findings": findings, "diff": diff})
        if not options.json:
            _show(path, notices, diff, options)
    changed = sum(bool(each["diff"]) for each in results)
    left = sum(not finding["rewritten"] for each in results for finding in each["findings"])
    status = 2 if refused else int(bool(left or (changed and not options.write)))
    if options.json:
        print_json({"ok": not status, "files": results, "refused": refused})
    else:
        done = "rewritten" if options.write else "to rewrite"
        print(f"{len(paths)} file(s), {changed} {done}; {left} report(s).", file=sys.stderr)
    return status


def _migrate(path: Path, write: bool) -> tuple[list[Notice], str]:
    """The findings in the file as it is left, and the diff."""
    from tfcompat._tools.migrate import engine

    try:
        document = documents.read(path)
        if document is None:
            return [], ""
        outcome = engine.migrate(document)
    except InputError:
        raise
    except (SyntaxError, ValueError, RecursionError) as error:
        line, reason = getattr(error, "lineno", None) or 1, getattr(error, "msg", error)
        message = f"It does not parse, and is left as it is: {str(reason)[:100]}"
        return [engine.Notice(None, line, 1, engine.UNREADABLE, message)], ""
    diff = "".join(_diff(path, document, outcome.cells))
    if write and diff:
        text_files.write(path, document.encoded(outcome.cells))
    return outcome.after if write else outcome.before, diff


def _diff(path: Path, document: documents.Document, cells: Sequence[str]) -> Iterator[str]:
    for number, old, new in zip(document.numbers, document.cells, cells):
        name = f"{path}:cell {number}" if number else str(path)
        before, after = (documents.lines_of(text + "\n" * bool(number)) for text in (old, new))
        for line in difflib.unified_diff(before, after, name, name):
            yield line
            if not line.endswith("\n"):
                yield "\n\\ No newline at end of file\n"


def _show(path: Path, notices: Sequence[Notice], diff: str, options: argparse.Namespace) -> None:
    shows_diff = not (options.check or options.write)
    if diff and not options.check:
        print(diff if shows_diff else f"Rewrote {path}\n", end="", flush=True)
    for each in notices:
        if options.check or not each.rewritten:
            cell = f" (cell {each.cell})" if each.cell else ""
            line = f"{path}:{each.line}:{each.column}: {each.code} {each.message}{cell}"
            print(line, file=sys.stderr if shows_diff else sys.stdout)
