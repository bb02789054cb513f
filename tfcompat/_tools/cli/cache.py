"""List or remove the environments of --tf and the packages of prepare."""

from __future__ import annotations

import argparse
import itertools
import shutil
from pathlib import Path

from tfcompat._common.files import cache_folder
from tfcompat._releases import companions, names
from tfcompat._tools.cli.shared import add_releases, print_json, print_table
from tfcompat._tools.environments import cache


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", choices=["list", "clean"], nargs="?", default="list")
    add_releases(parser)


def run(options: argparse.Namespace) -> int:
    chosen = [release.name for release in names.several(itertools.chain(*options.tf))]
    entries = [entry for entry in cache.entries() if not chosen or entry["release"] in chosen]
    for entry in entries:
        entry["state"] = "ready" if entry.pop("complete") else "incomplete"
        if options.action == "clean":
            entry["state"] = "removed" if cache.remove(Path(entry["path"])) else "in use"
    fetched = [] if chosen else sorted(each.name for each in companions.shelf().glob("[!.]*"))
    if options.action == "clean":
        cache.remove_pythons()
        if not chosen:
            shutil.rmtree(companions.shelf(), ignore_errors=True)
    if options.json:
        print_json({"cache": str(cache_folder()), "environments": entries, "packages": fetched})
    elif entries:
        rows = [
            (
                e["release"],
                e["state"],
                f"{e['bytes'] / 1e6:,.0f} MB",
                str(len(e["requirements"])),
                e["path"],
            )
            for e in entries
        ]
        print_table([("Release", "State", "Size", "Requirements", "Path"), *rows])
    else:
        print(f"No environments in {cache_folder()}.")
    if fetched and not options.json:
        verb = "Removed" if options.action == "clean" else "Fetched"
        print(f"{verb} for behave_as: {', '.join(fetched)}")
    return int(any(entry["state"] == "in use" for entry in entries))
