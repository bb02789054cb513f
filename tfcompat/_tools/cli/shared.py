"""What several commands take or print."""

from __future__ import annotations

import argparse
import json
import math
from pathlib import Path
from typing import Sequence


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


def add_requirements(parser: argparse.ArgumentParser, help: str) -> None:
    """``-r``, which gives a list of paths."""
    parser.add_argument(
        "-r", "--requirement", action="append", default=[], type=Path, metavar="FILE", help=help
    )


def print_json(value: object) -> None:
    """For ``--json``."""
    print(json.dumps(value, indent=2, allow_nan=False))


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """Rows in aligned columns."""
    widths = [max(map(len, column)) for column in zip(*rows)]
    for row in rows:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths)).rstrip())
