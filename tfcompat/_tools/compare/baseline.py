"""A run in a file, for comparing with after its release is gone."""

from __future__ import annotations

import hashlib
import json
from pathlib import Path
from typing import Any, Sequence

from tfcompat._errors import InputError
from tfcompat._tools import text_files
from tfcompat._tools.compare.runs import Run

FORMAT = "tfcompat baseline"
#: Also covers ``recorder.digests``: digests that are made in another way cannot be compared.
VERSION = 2


def save(path: Path, run: Run, arguments: Sequence[str], portable: bool) -> None:
    """Write the file in one step."""
    content = {"arguments": list(arguments), "portable": portable, "record": run.record}
    header = {"format": FORMAT, "version": VERSION, "sha256": _checksum(content)}
    text_files.write(path, json.dumps({**header, "content": content}, separators=(",", ":")) + "\n")


def load(path: Path, portable: bool) -> tuple[Run, list[str]]:
    """The run, and the arguments that its script had."""
    remedy = "Restore it from version control, or write it again with --save."
    try:
        stored = json.loads(text_files.read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(
            f"The baseline {path} is cut short, or is no JSON ({error}). {remedy}"
        ) from error
    if not isinstance(stored, dict) or stored.get("format") != FORMAT:
        raise InputError(f"{path} is no baseline. Write one with tfcompat compare --save.")
    if stored.get("version") not in range(1, VERSION + 1):
        raise InputError(
            f"The baseline {path} has format version {stored.get('version')!r}, and this tfcompat "
            f"reads those up to {VERSION}. Upgrade tfcompat."
        )
    content: Any = stored.get("content")
    if stored.get("sha256") != _checksum(content):
        raise InputError(f"The baseline {path} is damaged: its checksum does not match. {remedy}")
    if content["portable"] != portable:
        how = "with --portable. Add" if content["portable"] else "without --portable. Leave out"
        raise InputError(f"The baseline {path} was recorded {how} that option.")
    record = _from_version_1(content["record"]) if stored["version"] == 1 else content["record"]
    return Run("baseline", record, saved=True), content["arguments"]


def _from_version_1(record: dict[str, Any]) -> dict[str, Any]:
    """Nothing is known of what its script served, or of the weights after its first steps."""
    trainings = [{**each, "early": []} for each in record["trainings"]]
    unknown = dict.fromkeys(("served", "exported", "behaves_as", "replicas"))
    return {**record, **unknown, "calls": {}, "trainings": trainings}


def _checksum(content: object) -> str:
    """Of the values, so that a formatter may lay the file out anew and write 1.0 as 1."""
    values = json.loads(json.dumps(content), parse_int=float)
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()
