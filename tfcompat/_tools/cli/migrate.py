"""Rewrite scripts and notebooks to run on old and new releases, and report what will break."""

from __future__ import annotations

import argparse
import base64
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Sequence

from tfcompat._errors import InputError, UnsupportedError
from tfcompat._releases import RELEASES, Release, names
from tfcompat._tools import text_files
from tfcompat._tools.cli.shared import print_json
from tfcompat._tools.migrate import diffs, documents

if TYPE_CHECKING:
    from tfcompat._tools.migrate.engine import Notice


class _Result(NamedTuple):
    #: The findings in the file as it is left.
    notices: Sequence[Notice] = ()
    diff: str = ""
    patch: bytes = b""
    #: Why Keras 2's behaviour is turned on.
    reasons: Sequence[str] = ()


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="files or folders")
    parser.add_argument(
        "--oldest",
        metavar="RELEASE",
        help=f"the oldest release that the scripts must run on (default: {RELEASES[0].name})",
    )
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--write", action="store_true", help="change the files, in place of printing a diff")
    mode("--check", action="store_true", help="only report, also what would be rewritten")


def run(options: argparse.Namespace) -> int:
    try:
        from tfcompat._tools.migrate import engine, search  # noqa: F401
    except ImportError as error:
        raise UnsupportedError(f"{error}. Install tfcompat's extra [migrate].") from error

    results: list[dict[str, Any]] = []
    oldest = names.one(vars(options).get("oldest") or RELEASES[0].name)
    refused, paths = [], search.files(options.paths)
    for path in paths:
        try:
            result = _migrate(path, options.write, oldest)
        except (InputError, OSError) as error:
            refused.append(str(error))
            print(f"tfcompat migrate: {error}", file=sys.stderr)
            continue
        if result.notices or result.diff:
            results.append(
                {
                    "path": str(path),
                    "findings": [notice._asdict() for notice in result.notices],
                    "diff": result.diff,
                    "patch_base64": base64.b64encode(result.patch).decode(),
                }
            )
        if not options.json:
            _show(path, result, options)
    changed = sum(bool(each["diff"]) for each in results)
    left = sum(not finding["rewritten"] for each in results for finding in each["findings"])
    status = 2 if refused else int(bool(left or (changed and not options.write)))
    if options.json:
        print_json({"ok": not status, "files": results, "refused": refused})
    else:
        done = "rewritten" if options.write else "to rewrite"
        print(f"{len(paths)} file(s), {changed} {done}; {left} report(s).", file=sys.stderr)
    return status


def _migrate(path: Path, write: bool, oldest: Release) -> _Result:
    from tfcompat._tools.migrate import engine, rules

    try:
        document = documents.read(path)
        if document is None:
            return _Result()
        outcome = engine.migrate(document, oldest)
    except InputError:
        raise
    except (SyntaxError, ValueError, RecursionError) as error:
        line, reason = getattr(error, "lineno", None) or 1, getattr(error, "msg", error)
        message = f"It does not parse, and is left as it is: {str(reason)[:100]}"
        return _Result([engine.Notice(None, line, 1, engine.UNREADABLE, message)])
    if outcome.cells == document.cells:
        return _Result(outcome.before)
    diff = diffs.as_text(path, document, outcome.cells)
    patch = diffs.as_patch(path, document, outcome.cells)
    if write:
        text_files.write(path, document.encoded(outcome.cells))
    reasons = [n.message for n in outcome.before if n.rewritten and n.code == rules.KERAS2_BEHAVIOR]
    return _Result(outcome.after if write else outcome.before, diff, patch, reasons)


def _show(path: Path, result: _Result, options: argparse.Namespace) -> None:
    shows_diff = not (options.check or options.write)
    if shows_diff and sys.stdout.isatty():
        print(result.diff, end="", flush=True)
    elif shows_diff:
        sys.stdout.buffer.write(result.patch)
        sys.stdout.buffer.flush()
    elif options.write and result.diff:
        print(f"Rewrote {path}", *result.reasons, sep="\n  ", flush=True)
    for each in result.notices:
        if options.check or not each.rewritten:
            cell = f" (cell {each.cell})" if each.cell else ""
            line = f"{path}:{each.line}:{each.column}: {each.code} {each.message}{cell}"
            print(line, file=sys.stderr if shows_diff else sys.stdout)
