"""The workers of a cluster must go on from the same state."""

from __future__ import annotations

import json
import zlib
from typing import Callable

from tfcompat._checkpoints.archive import Archive
from tfcompat._errors import CheckpointError
from tfcompat._input import cluster_sync
from tfcompat._platform.generations import runtime
from tfcompat._platform.protocols import Strategy

_NO_FILE, _FAILED = -1, -2


def digest(file: Archive) -> int:
    """The same for files from one moment of one run. What does not train may differ by worker."""
    with file.expecting_damage():
        parts = [
            file.checksum(weight["array"])
            for entry in file.manifest["entries"].values()
            for path, weight in sorted(entry["weights"].items())
            if path not in entry.get("frozen", ())
        ]
        parts += [entry.get("steps", 0) for entry in file.manifest["entries"].values()]
        parts.append((file.manifest.get("fit") or {}).get("stopped", False))
    return zlib.crc32(json.dumps(parts).encode())


def open_together(
    strategy: Strategy, open_file: Callable[[], tuple[Archive | None, int]]
) -> Archive | None:
    """Open each worker's file, and have all agree on one.

    ``open_file`` gives a worker's file with its epoch. If they differ, all workers raise.
    """
    if not runtime.spans_workers(strategy):
        return open_file()[0]
    file, failure = None, None
    try:
        file, epoch = open_file()
        own = (_NO_FILE, 0) if file is None else (epoch, digest(file))
    except CheckpointError as error:
        failure, own = error, (_FAILED, 0)
    seen = cluster_sync.exchange(strategy, *own)
    if len(set(seen)) == 1:
        if failure:
            raise failure
        return file
    if file is not None:
        file.close()
    states = {_NO_FILE: "no file", _FAILED: "a file that cannot be used"}
    found = ", ".join(
        states.get(epoch, f"epoch {epoch} with the checksum {checksum:08x}")
        for epoch, checksum in seen
    )
    raise CheckpointError(
        f"The workers cannot resume from one state. Their replicas' checkpoints are: {found}. Copy "
        "one worker's file to all the others, or give them one path that they all can reach."
    ) from failure
