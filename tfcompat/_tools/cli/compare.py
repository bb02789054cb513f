"""Run a script on several releases, and show where its results first differ."""

from __future__ import annotations

import argparse
import contextlib
import itertools
import os
import shlex
import sys
import tempfile
from pathlib import Path

from tfcompat._errors import InputError
from tfcompat._releases import names
from tfcompat._tools import text_files
from tfcompat._tools.cli.shared import (
    add_behavior,
    add_releases,
    add_requirements,
    amount,
    named_release,
    print_json,
    print_table,
)
from tfcompat._tools.compare import baseline, conclusion, page, places, runs, table, verdicts
from tfcompat._tools.compare.rounding import SecondRuns
from tfcompat._tools.compare.upgrade import Upgrade
from tfcompat._tools.environments import requirements

#: Below this, runs agree without a second look.
RTOL = 1e-4


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s SCRIPT [options] [-- the script's arguments]"
    add = parser.add_argument
    add("script", metavar="SCRIPT", help="a script; it runs unchanged, in this folder")
    add_releases(parser)
    add_behavior(parser)
    add("--python", action="append", default=[], metavar="PATH", help="an environment of your own")
    add_requirements(parser, "more packages for the environments of --tf")
    add("--portable", action="store_true", help="give every release the same weights and order")
    add("--replicas", nargs="+", type=_count, default=[], metavar="N", help="run on so many")
    add("--rtol", type=amount, help="fail on any larger relative difference, rounding too")
    add("--once", action="store_true", help="make no second runs to tell rounding from a change")
    add("--timeout", type=amount, metavar="SECONDS", help="the time that each run may take")
    add("--save", type=Path, metavar="FILE", help="keep the first run as a baseline")
    add("--against", type=Path, metavar="FILE", help="compare with a baseline")
    add("--html", type=Path, metavar="FILE", help="also write a page with the loss curves")
    add("--show-output", action="store_true", help="show what the script prints")


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text} is not a whole number from 1 on")
    return int(text)


def run(options: argparse.Namespace) -> int:
    _check(options)
    saved = []
    if options.against:
        stored, arguments = baseline.load(options.against, options.portable)
        saved = [stored]
        if arguments != options.arguments:
            print(f"The baseline's script had the arguments {arguments}.", file=sys.stderr)
    command = [options.script, *options.arguments]
    rtol = RTOL if options.rtol is None else options.rtol
    with contextlib.ExitStack() as held:
        # All environments are made first, so that one that fails wastes no run.
        chosen, upgrade = _places(options, held)
        script = runs.Script(command, options.timeout, options.show_output)
        made = [places.run_in(each, script, options.portable) for each in chosen]
        folder = held.enter_context(tempfile.TemporaryDirectory(prefix="tfcompat-"))
        explain = None if options.once else SecondRuns(folder, rtol).explain
        judged = verdicts.judge([*saved, *made], rtol, explain, strict=options.rtol is not None)
    advice = upgrade.advice(judged, command) if upgrade else None
    is_fine = all(verdict.ok for verdict in judged)

    if options.json:
        rows = [verdict.as_json() for verdict in judged]
        concluded = conclusion.draw(judged, advice).as_json()
        print_json({"ok": is_fine, **concluded, "rtol": rtol, "runs": rows})
    else:
        print_table([table.HEADER, *map(table.cells, judged)])
        for heading, lines in table.findings(judged, advice):
            print(f"\n{heading}", *lines, sep="\n  ")
    if options.html:
        title = " ".join(map(shlex.quote, command))
        title += " in portable mode" * options.portable
        text_files.write(options.html, page.render(title, rtol, judged, advice))
    if options.save and verdicts.fault(made[0]):
        print(f"{options.save} was not written: the first run is not sound.", file=sys.stderr)
    elif options.save:
        baseline.save(options.save, made[0], options.arguments, options.portable)
    return int(not is_fine)


def _check(options: argparse.Namespace) -> None:
    if not os.path.isfile(options.script):
        raise InputError(f"There is no script at {options.script}.")
    if options.script.endswith(".ipynb"):
        raise InputError("compare runs scripts. Convert it first: jupyter nbconvert --to script")
    options.releases = names.several(itertools.chain(*options.tf))
    options.named, options.replicas = named_release(options), list(dict.fromkeys(options.replicas))
    has_baseline = options.save or options.against
    options.asks_project = not (options.tf or options.python or options.replicas or has_baseline)
    if (options.requirement or options.python_version) and not (options.tf or options.asks_project):
        raise InputError(
            f"{'-r' if options.requirement else '--python-version'} applies to the environments "
            "of --tf; those of --python stay as they are."
        )
    environments = len(options.releases + options.python) or 1
    if environments * len(options.replicas or [1]) < 2 and not (
        has_baseline or options.asks_project
    ):
        raise InputError(
            "There is nothing to compare. Name two releases (--tf 2.8 latest), environments "
            "(--python PATH) or numbers of replicas (--replicas 1 4), or use --save or --against."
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


def _places(
    options: argparse.Namespace, held: contextlib.ExitStack
) -> tuple[list[runs.Place], Upgrade | None]:
    script, wanted = Path(options.script), requirements.read(options.requirement)
    maker = places.Maker(held, script, options.python_version, options.without)
    if options.asks_project:
        upgrade = Upgrade(script, options.named)
        print(upgrade.declared.sentence, file=sys.stderr)
        return upgrade.places(maker, wanted if options.requirement else None), upgrade
    for release in options.releases:
        maker.check(release, options.named)
    found = list(map(places.of_interpreter, options.python))
    found += [maker.of_release(release, wanted) for release in options.releases]
    found = [maker.behaving(each, options.named) for each in found or [places.HERE]]
    return places.with_replicas(found, options.replicas), None
