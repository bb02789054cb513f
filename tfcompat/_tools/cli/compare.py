"""Run a script on several releases, and show where its results first differ."""

from __future__ import annotations

import argparse
import contextlib
import itertools
import os
import shlex
import sys
from pathlib import Path
from typing import Iterator

from tfcompat._behave_as import plan
from tfcompat._behave_as.switch import variables_for
from tfcompat._errors import InputError
from tfcompat._releases import names
from tfcompat._tools import children, text_files
from tfcompat._tools.cli.shared import (
    add_behavior,
    add_releases,
    add_requirements,
    amount,
    named_release,
    print_json,
    print_table,
)
from tfcompat._tools.compare import baseline, conclusion, page, runs, table, verdicts
from tfcompat._tools.environments import cache, requirements
from tfcompat._tools.environments.preparing import Preparation


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s SCRIPT [options] [-- the script's arguments]"
    add = parser.add_argument
    add("script", metavar="SCRIPT", help="a training script; it runs unchanged, in this folder")
    add_releases(parser)
    add_behavior(parser)
    add("--python", action="append", default=[], metavar="PATH", help="an environment of your own")
    add_requirements(parser, "more packages for the environments of --tf")
    add("--portable", action="store_true", help="give every release the same weights and order")
    add("--rtol", type=amount, default=1e-4, help="the relative tolerance (default: %(default)s)")
    add("--timeout", type=amount, metavar="SECONDS", help="the time that each run may take")
    add("--save", type=Path, metavar="FILE", help="keep the first run as a baseline")
    add("--against", type=Path, metavar="FILE", help="compare with a baseline")
    add("--html", type=Path, metavar="FILE", help="also write a page with the loss curves")
    add("--show-output", action="store_true", help="show what the script prints")


def run(options: argparse.Namespace) -> int:
    _check(options)
    saved = []
    if options.against:
        stored, arguments = baseline.load(options.against, options.portable)
        saved = [stored]
        if arguments != options.arguments:
            print(f"The baseline's script had the arguments {arguments}.", file=sys.stderr)
    made = list(_runs(options))
    judged = verdicts.judge([*saved, *made], options.rtol)
    status = int(not all(verdict.ok for verdict in judged))

    if options.json:
        rows = [verdict.as_json() for verdict in judged]
        concluded = conclusion.draw(judged).as_json()
        print_json({"ok": not status, **concluded, "rtol": options.rtol, "runs": rows})
    else:
        print_table([table.HEADER, *map(table.cells, judged)])
        for heading, lines in table.findings(judged):
            print(f"\n{heading}", *lines, sep="\n  ")
    if options.html:
        title = " ".join(map(shlex.quote, [options.script, *options.arguments]))
        title += " in portable mode" * options.portable
        text_files.write(options.html, page.render(title, options.rtol, judged))
    if options.save and verdicts.fault(made[0]):
        print(f"{options.save} was not written: the first run is not sound.", file=sys.stderr)
    elif options.save:
        baseline.save(options.save, made[0], options.arguments, options.portable)
    return status


def _check(options: argparse.Namespace) -> None:
    if not os.path.isfile(options.script):
        raise InputError(f"There is no script at {options.script}.")
    if options.script.endswith(".ipynb"):
        raise InputError("compare runs scripts. Convert it first: jupyter nbconvert --to script")
    if options.requirement and not options.tf:
        raise InputError(
            "-r applies to the environments of --tf; those of --python stay as they are."
        )
    options.releases = names.several(itertools.chain(*options.tf))
    options.named = named_release(options)
    for release in options.releases if options.named else ():
        plan.make(options.named, release.version)
    if len(options.releases + options.python) < 2 and not (options.save or options.against):
        raise InputError(
            "There is nothing to compare. Name two releases (--tf 2.8 latest) or environments "
            "(--python PATH), or use --save or --against."
        )
    inputs = [Path(options.script), *options.requirement]
    for path, others in [
        (options.save, inputs),
        (options.html, [*inputs, options.against, options.save]),
    ]:
        if path:
            text_files.require_writable(path)
            if any(path.resolve() == other.resolve() for other in others if other):
                raise InputError(f"Writing {path} would replace another of the files named.")


def _behaving(
    options: argparse.Namespace, label: str, python: str, variables: dict[str, str]
) -> tuple[str, str, dict[str, str]]:
    """The same place, with the label and the variables that ``--as`` calls for."""
    if options.named:
        preparation = Preparation(options.named, python, options.without)
        preparation.fetch_for_a_run()
        label += "" if preparation.plan.is_native else f" as {options.named.line}"
    return label, python, {**variables, **variables_for(options.named, options.without, os.environ)}


def _runs(options: argparse.Namespace) -> Iterator[runs.Run]:
    # All environments are made first, so that one that fails wastes no run.
    wanted = requirements.read(options.requirement)
    places: list[tuple[str, str, dict[str, str]]] = [
        (given, children.interpreter(given), {}) for given in options.python
    ]
    with contextlib.ExitStack() as held:
        for release in options.releases:
            python = held.enter_context(cache.environment(release, wanted))
            legacy = {"TF_USE_LEGACY_KERAS": str(int(release.legacy_keras))}
            places.append((release.name, python, legacy))
        places = [_behaving(options, *each) for each in places or [("here", sys.executable, {})]]
        for label, python, variables in places:
            print(f"{label}: running {options.script}", file=sys.stderr, flush=True)
            yield runs.record(
                label,
                python,
                [options.script, *options.arguments],
                portable=options.portable,
                timeout=options.timeout,
                variables=variables,
                show_output=options.show_output,
            )
