"""Write a saved model as a file that plain Keras opens on another release."""

from __future__ import annotations

import argparse
import contextlib
import importlib.util
import sys
from pathlib import Path
from typing import Any, ContextManager

from tfcompat._releases import NEWEST, names
from tfcompat._tools import children
from tfcompat._tools.cli.shared import amount, print_json
from tfcompat._tools.environments import cache


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("old", type=Path, metavar="OLD", help="an .h5, .keras or .json file, or a SavedModel")
    add("new", type=Path, metavar="NEW", help="the file to write, which must not exist")
    target = parser.add_mutually_exclusive_group()
    target.add_argument(
        "--tf", metavar="RELEASE", help="the release to write for; else the installed or newest one"
    )
    target.add_argument("--python", metavar="PATH", help="or your own environment to write for")
    add("--old-python", metavar="PATH", help="your own environment in which to run OLD")
    add("--custom-objects", default="", metavar="FILE", help="a Python file with your own layers")
    add("--trust", action="store_true", help="let OLD run the code that it holds or names")
    add("--no-check", action="store_true", help="do not compare the predictions")
    add("--tolerance", type=amount, default=1e-4, help="the largest difference (default: 1e-4)")


def run(options: argparse.Namespace) -> int:
    from tfcompat._tools.convert.conversion import Conversion  # It needs NumPy.

    old_python = options.old_python and children.interpreter(options.old_python)
    conversion = Conversion(
        *(options.old, options.new, options.custom_objects, options.trust),
        *(not options.no_check, options.tolerance, old_python),
    )
    conversion.require_paths()
    with _target(options) as python:
        report = conversion.run(python)
    if options.json:
        print_json(report)
    else:
        _print(report, options)
    return int(not report["written"] or bool(report["unchecked"] and not options.no_check))


def _target(options: argparse.Namespace) -> ContextManager[str]:
    if options.python:
        return contextlib.nullcontext(children.interpreter(options.python))
    if not options.tf and importlib.util.find_spec("tensorflow"):
        return contextlib.nullcontext(sys.executable)
    return cache.environment(names.one(options.tf) if options.tf else NEWEST, [])


def _print(report: dict[str, Any], options: argparse.Namespace) -> None:
    for warning in report["warnings"]:
        print(f"Warning: {warning}")
    if report["written"]:
        print(f"Wrote {options.new} for TensorFlow {report['tensorflow']}.")
        needs = "; ".join(report["needs"])
        print(f"To open it, Keras needs {needs}." if needs else "Plain Keras opens it.")
    if report["unchecked"]:
        print(f"Its predictions were not checked: {report['unchecked']}.")
    else:
        print(
            f"The largest difference from {options.old} on TensorFlow {report['checked_on']} is "
            f"{report['difference']:.1e}."
        )
    if not report["written"]:
        print(f"That is more than --tolerance {options.tolerance:g}, so nothing was written.")
