"""Write tox environments, their constraints and a GitHub Actions workflow into a project."""

from __future__ import annotations

import argparse
import itertools
import os
import re
from pathlib import Path
from typing import Iterator, Sequence

from tfcompat._behave_as import plan
from tfcompat._errors import InputError
from tfcompat._releases import Release, constraints, names
from tfcompat._tools import text_files
from tfcompat._tools.cli.shared import (
    add_behavior,
    add_releases,
    add_requirements,
    named_release,
    print_json,
    print_table,
)
from tfcompat._tools.environments import requirements
from tfcompat._tools.matrix import tox_ini, workflow


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_releases(parser, required=True)
    add_behavior(parser)
    parser.add_argument("--project", type=Path, default=Path(), metavar="FOLDER", help="default: .")
    add_requirements(parser, "a requirements file that each environment installs too", builds=False)


def run(options: argparse.Namespace) -> int:
    project, releases = options.project, names.several(itertools.chain(*options.tf))
    if not project.is_dir():
        raise InputError(f"There is no folder {project}.")
    named, without = named_release(options), frozenset(options.without)
    plans = {each: plan.make(named, each.version, without) for each in releases if named}
    tox = tox_ini.ToxIni(project)
    files = [_seen_from(project, path) for path in options.requirement]
    wanted = [line.text for line in requirements.read(options.requirement)]
    warnings = list(_clashes([*wanted, *_expanded(tox.inherited(), project)], releases))

    ours = {project / tox_ini.constraints_of(each): constraints.text_of(each) for each in releases}
    ours[project / workflow.PATH] = workflow.text_of(releases)
    for path in ours:
        if path.exists() and constraints.SIGNATURE not in text_files.read_text(path):
            raise InputError(f"{path} is a file of your own. Move it away, and run this again.")
    texts = {**ours, tox.path: tox.with_matrix(releases, files, plans, wanted)}
    for path in texts:  # All is checked before anything is written.
        text_files.require_writable(path)
    # Git may have given our files other line ends.
    same = {
        p
        for p in ours
        if p.exists() and text_files.read_text(p).splitlines() == ours[p].splitlines()
    }
    changed = {
        str(path): path not in same and text_files.write(path, texts[path]) for path in texts
    }

    if options.json:
        environments = [release.environment for release in releases]
        print_json({"environments": environments, "changed": changed, "warnings": warnings})
    else:
        print_table([("wrote" if did else "unchanged", path) for path, did in changed.items()])
        pythons = ", ".join(dict.fromkeys(release.python for release in releases))
        print("", *warnings, sep="\n")
        print(f"With tox, tox-uv and Python {pythons} installed, run: tox -m {tox_ini.LABEL}")
    return int(bool(warnings))


def _seen_from(project: Path, path: Path) -> str:
    try:
        return Path(os.path.relpath(path, project)).as_posix()
    except ValueError as error:
        raise InputError(f"{path} is on another drive. Copy it into the project.") from error


def _expanded(deps: Sequence[str], project: Path) -> Iterator[str]:
    for line in deps:
        included = re.fullmatch(r"-r\s*(?:\{tox_?(?:inidir|root)\}/)?(.+)", line.strip())
        if included and (project / included[1]).is_file():
            yield from (each.text for each in requirements.read([project / included[1]]))
        else:
            yield line.partition(" #")[0]


def _clashes(lines: Sequence[str], releases: Sequence[Release]) -> Iterator[str]:
    for line in dict.fromkeys(lines):
        against = [release.name for release in releases if requirements.clashes(line, release)]
        if against:
            yield f"Your requirement {line} does not fit {', '.join(against)}. Loosen or remove it."
