"""Run ``migrate``'s rules on code, without the command line."""

import tempfile
from pathlib import Path

from tfcompat._releases import names
from tfcompat._tools.migrate import engine, plans


def migrate_files(files, own=None, oldest=None, named=(".",)):
    """For each file that has a result, by its name: its new cells, and its findings."""
    releases = plans.Releases(own and names.earlier(own), oldest and names.one(oldest))
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder).resolve()
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(text.encode())
        plan = plans.Plan([root / name for name in named], releases)
    assert not plan.refused, plan.refused
    return {
        each.path.relative_to(root).as_posix(): engine.Outcome(*each.outcome[:3])
        for each in plan.results
    }


def migrate(code, name="script.py", **releases):
    """The same for one file."""
    return migrate_files({name: code}, **releases)[name]
