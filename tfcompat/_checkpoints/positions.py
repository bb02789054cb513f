"""Take the data to where a saved run left it, and check that it got there."""

from __future__ import annotations

import contextlib
import json
import logging
import time
from typing import Any, Callable

import numpy as np

from tfcompat._checkpoints.archive import Archive, Contents
from tfcompat._input.sources import Arrays
from tfcompat._input.stream import Stream
from tfcompat._platform import seeds
from tfcompat._platform.protocols import Model
from tfcompat._training.models import memory_of

logger = logging.getLogger("tfcompat")

#: The first epoch fills a Dataset's cache, and the last one is checked, so both are read to their
#: end. Those between are read for so long in all, and after that only begun.
READING_SECONDS = 30


class Positions:
    """The streams of a run, by the names of their arguments."""

    def __init__(
        self, training: Stream, validation: Stream | None, validates: Callable[[int], bool]
    ) -> None:
        self._streams = {"x": training, **({"validation_data": validation} if validation else {})}
        self._validates = validates
        for stream in self._streams.values():
            stream.source.start_trail()

    def save(self, contents: Contents) -> dict[str, Any]:
        """Describe where each stream is, and add the arrays."""
        described: dict[str, Any] = {}
        for name, stream in self._streams.items():
            described[name] = {"batches": stream.length, "checksum": _checksum(stream)}
            if stream.source.trail:
                text = json.dumps(stream.source.trail.described()).encode()
                described[name]["generators"] = contents.add("fit", np.frombuffer(text, "uint8"))
        return described

    def retrace(self, model: Model, epochs: range, file: Archive, check: bool) -> None:
        """Go through the finished epochs without training."""
        saved = (file.manifest.get("fit") or {}).get("data", {})
        if (file.manifest["random"] or {}).get("seed") != seeds.current():
            saved = {}  # With another seed, the user wants other draws.
        used = {"x": list(epochs), "validation_data": list(filter(self._validates, epochs))}
        streams = {name: stream for name, stream in self._streams.items() if used[name]}
        deadline = time.monotonic() + READING_SECONDS
        with contextlib.ExitStack() as trails:
            for name, stream in streams.items():
                if stream.source.trail and "generators" in saved.get(name, {}):
                    described = json.loads(file[saved[name]["generators"]].tobytes())
                    trails.enter_context(stream.source.trail.retracing(described))
            for epoch in epochs:
                for name, stream in streams.items():
                    if epoch == used[name][-1] and name in saved:
                        stream.skip_epoch(read_from=max(0, saved[name]["batches"] - 1))
                    elif epoch in used[name]:
                        stream.skip_epoch(epoch == used[name][0] or time.monotonic() < deadline)
                memory_of(model).epochs += 1
        if check:
            self._check(saved, streams, epochs, file)

    def _check(
        self, saved: dict[str, Any], retraced: dict[str, Stream], epochs: range, file: Archive
    ) -> None:
        training = self._streams["x"]
        if not epochs and epochs.stop and not isinstance(training.source, Arrays):
            logger.warning(
                "The run resumes with its data as you gave it, since initial_epoch is the file's "
                "epoch. Leave initial_epoch out to have the data moved to where it was."
            )
        for name, stream in retraced.items():
            is_new_order = seeds.current() is None and isinstance(stream.source, Arrays)
            if name in saved and not is_new_order and saved[name]["checksum"] != _checksum(stream):
                logger.warning(
                    "The resumed run is not bit for bit the one in %s: read again, %s ends epoch "
                    "%d with another batch than it did then. Either the data has changed, or it "
                    "has state that cannot be restored. Call set_deterministic before you make "
                    "the data, and have a batch depend only on its index and on seeded generators.",
                    file.path,
                    name,
                    epochs.stop,
                )


def _checksum(stream: Stream) -> int:
    return stream.source.checksum(stream.last)
