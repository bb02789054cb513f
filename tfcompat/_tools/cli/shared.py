"""What several commands take or print."""

from __future__ import annotations

import argparse
import json
import math
import re
from pathlib import Path
from typing import Sequence

from tfcompat._behave_as.plan import known_changes
from tfcompat._errors import InputError
from tfcompat._releases import Release, names


def amount(text: str) -> float:
    """The type of an option that is a number, and not negative."""
    if not 0 <= float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text} is not a number from 0 on")
    return float(text)


def add_releases(parser: argparse.ArgumentParser, required: bool = False) -> None:
    """``--tf``, which gives a list of lists."""
    parser.add_argument(
        "--tf",
        nargs="+",
        action="append",
        default=[],
        required=required,
        metavar="RELEASE",
        help="releases or ranges, such as 1.15 2.8..2.12 latest",
    )


def add_behavior(parser: argparse.ArgumentParser) -> None:
    """``--as`` and ``--without``, which ``named_release`` checks."""
    parser.add_argument(
        "--as", dest="behave_as", metavar="RELEASE", help="have TensorFlow behave as this release"
    )
    parser.add_argument(
        "--without",
        action="append",
        default=[],
        metavar="CHANGE",
        help="a change that --as is not to undo; give it once for each",
    )


def named_release(options: argparse.Namespace) -> Release | None:
    """The release of ``--as``."""
    if options.behave_as is None:
        if options.without:
            raise InputError("--without applies to --as. Name a release with it.")
        return None
    known_changes(options.without)
    return names.earlier(options.behave_as)


def add_requirements(parser: argparse.ArgumentParser, help: str, builds: bool = True) -> None:
    """``-r``, which gives a list of paths, and ``--python-version`` if environments are built."""
    parser.add_argument(
        "-r", "--requirement", action="append", default=[], type=Path, metavar="FILE", help=help
    )
    if builds:
        parser.add_argument(
            "--python-version",
            type=_python_version,
            metavar="3.N",
            help="build the environment on this Python, not on the release's tested one",
        )


def _python_version(text: str) -> str:
    if not re.fullmatch(r"3\.([7-9]|[1-9]\d)", text):
        raise argparse.ArgumentTypeError(f"{text} is no version such as 3.8, from 3.7 on")
    return text


def print_json(value: object) -> None:
    """For ``--json``."""
    print(json.dumps(value, indent=2, allow_nan=False))


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """Rows in aligned columns."""
    widths = [max(map(len, column)) for column in zip(*rows)]
    for row in rows:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths)).rstrip())
