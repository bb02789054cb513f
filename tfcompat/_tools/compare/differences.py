"""Measure how two records of a training differ."""

from __future__ import annotations

import enum
import math
import statistics
from typing import Any, Dict, Iterator, NamedTuple

Record = Dict[str, Any]
#: A weight that is smaller than this counts as this large. Else noise around 0 would be 100%.
SMALLEST_SCALE = 1e-3
#: For the digests of batches, which only rounding in the user's own preparation should move.
DATA_TOLERANCE = 1e-4


class Stage(enum.IntEnum):
    """What is compared, in the order in which one leads to the next."""

    MODEL = 0
    INITIAL_WEIGHTS = 1
    DATA = 2
    STEP = 3
    LENGTH = 4
    FINAL_WEIGHTS = 5
    METRICS = 6


class Difference(NamedTuple):
    """One thing that is not the same. Differences sort by when they happened."""

    at: int
    stage: Stage
    #: Relative to the size of the values, beyond their own rounding. Infinite if it has no size.
    size: float
    text: str
    step: int | None = None
    #: The path of the weight.
    path: str = ""


def between(first: Record, other: Record) -> Iterator[Difference]:
    """All differences of ``other`` from ``first``."""
    yield from _weights(first, other, "initial", first["at"], Stage.INITIAL_WEIGHTS)
    yield from _steps(first, other)
    ended = first.get("ended") or first["steps"][-1]["at"]
    if first["count"] != other["count"]:
        text = f"the number of steps: {other['count']}, not {first['count']}"
        yield Difference(ended, Stage.LENGTH, math.inf, text)
    yield from _weights(first, other, "final", ended, Stage.FINAL_WEIGHTS)
    for name in sorted(set(first["history"]) & set(other["history"])):
        scale = _typical(first["history"][name])
        expected, seen = len(first["history"][name]), len(other["history"][name])
        if seen != expected:
            text = f"the number of epochs with {name}: {seen}, not {expected}"
            yield Difference(ended, Stage.METRICS, math.inf, text)
        for epoch, (a, b) in enumerate(zip(first["history"][name], other["history"][name]), 1):
            if a != b:
                text = f"{name} in epoch {epoch}: {b:.6g}, not {a:.6g}"
                yield Difference(ended, Stage.METRICS, _relative(a, b, scale), text)


def _weights(
    first: Record, other: Record, when: str, at: int, stage: Stage
) -> Iterator[Difference]:
    if first[when] is None or other[when] is None:
        return
    for path in {**first[when], **other[when]}:
        a, b = first[when].get(path), other[when].get(path)
        if a is None or b is None:
            text = f"the model: {(a or b)['name']} is {'new' if b else 'missing'}"
            yield Difference(at, Stage.MODEL, math.inf, text, path=path)
        elif a["shape"] != b["shape"]:
            text = f"the model: {a['name']} has the shape {b['shape']}, not {a['shape']}"
            yield Difference(at, Stage.MODEL, math.inf, text, path=path)
        elif a["checksum"] != b["checksum"]:
            pairs = zip([a["largest"], *a["values"]], [b["largest"], *b["values"]])
            scale = max(a["largest"], b["largest"], SMALLEST_SCALE)
            size = max(abs(x - y) for x, y in pairs) / scale
            yield Difference(at, stage, size, f"the {when} weights of {a['name']}", path=path)


def _steps(first: Record, other: Record) -> Iterator[Difference]:
    scales = {
        name: _typical([s["values"][name][0] for s in first["steps"] if name in s["values"]])
        for name in {name for step in first["steps"] for name in step["values"]}
    }
    for a, b in zip(first["steps"], other["steps"]):
        at, step = a["at"], a["step"]
        if a["data"] and b["data"]:
            apart = max(abs(x - y) for x, y in zip(a["data"], b["data"]))
            if apart > DATA_TOLERANCE * max(a["data"][1], b["data"][1]):
                text = f"the data or its order, at step {step}"
                yield Difference(at, Stage.DATA, math.inf, text, step)
        names = set(a["values"]) & set(b["values"])
        if not names and (a["values"] or b["values"]):
            text = f"step {step}: it reports {sorted(b['values'])}, not {sorted(a['values'])}"
            yield Difference(at, Stage.STEP, math.inf, text, step)
        for name in sorted(names):
            (x, slack), (y, more_slack) = a["values"][name], b["values"][name]
            if x != y:
                size = _relative(x, y, scales[name], slack + more_slack)
                text = f"step {step}: {name} is {y:.6g}, not {x:.6g}"
                yield Difference(at, Stage.STEP, size, text, step)


def _typical(values: list[float]) -> float:
    """A loss that has come near 0 is measured against the size that it usually has."""
    return statistics.median(map(abs, values)) if values else 0.0


def _relative(a: float, b: float, scale: float, slack: float = 0.0) -> float:
    return max(0.0, abs(a - b) - slack) / max(abs(a), abs(b), scale)
