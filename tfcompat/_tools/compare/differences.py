"""Measure how the records of two runs differ."""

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
#: From the same weights, a value may differ by this many times the largest rounding before it.
JUMP = 30.0
#: The arguments of ``fit`` that decide the batches.
OF_THE_DATA = ("batch_size", "shuffle", "steps_per_epoch", "validation_split")
#: The weights are also kept after these steps, before rounding has had much time to grow.
EARLY_STEPS = (1, 4)
#: The ``through`` of a training by the script's own loop.
LOOP = "loop"
#: The ``kind`` of what is served by calling a model, a compiled function or a session.
DIRECT = "call"
#: Begins the path of a weight that is known only by the order in which the variables were made.
BY_AGE = "age/"
#: All that a baseline of version 1 could record.
_EARLY_WAYS = ("model.fit", "fit_dataset", "run_replica")


class Stage(enum.IntEnum):
    """What is compared, in the order in which one leads to the next."""

    MODEL = 0
    INITIAL_WEIGHTS = 1
    DATA = 2
    STEP = 3
    EARLY_WEIGHTS = 4
    LENGTH = 5
    FINAL_WEIGHTS = 6
    METRICS = 7
    SERVED = 8
    SIGNATURE = 9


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
    #: The place of the training among the run's.
    training: int | None = None
    #: The first layer that differed in a call that served, if a second run has found one.
    layer: Record | None = None


def comparable(first: Record, other: Record) -> list[Record]:
    """The trainings of ``other``, but for those that ``first`` could not have recorded."""
    knows_all = first["served"] is not None
    return [each for each in other["trainings"] if knows_all or each["through"] in _EARLY_WAYS]


def between(first: Record, other: Record, early: bool = False) -> Iterator[Difference]:
    """All differences of the run ``other`` from ``first``. ``early`` takes in ``EARLY_STEPS``."""
    expected, seen = first["trainings"], comparable(first, other)
    for index, pair in enumerate(zip(expected, seen)):
        prefix = f"{pair[0]['name']}: " if expected[1:] else ""
        for each in _trainings(*pair, early):
            yield each._replace(text=prefix + each.text, training=index)
    last = 1 + max((each.get("ended", 0) for each in expected), default=0)
    if len(seen) != len(expected):
        text = f"it trains {len(seen)} model(s) or step(s), not {len(expected)}"
        yield Difference(last, Stage.LENGTH, math.inf, text)
    if first["served"] is not None and other["served"] is not None:
        yield from _served(first, other, last)
        yield from _exported(first["exported"], other["exported"], last)


def _trainings(first: Record, other: Record, early: bool) -> Iterator[Difference]:
    initial = first["initial"], other["initial"]
    yield from _weights(*initial, "the initial weights of {}", first["at"], Stage.INITIAL_WEIGHTS)
    yield from _steps(first, other)
    for step, *pair in zip(EARLY_STEPS * early, first["early"], other["early"]):
        at, text = first["steps"][step - 1]["at"], f"step {step}: the weights of {{}}"
        for each in _weights(pair[0], pair[1], text, at, Stage.EARLY_WEIGHTS):
            yield each._replace(step=step)
    ended = first.get("ended") or first["steps"][-1]["at"]
    if first["count"] != other["count"]:
        text = f"the number of steps: {other['count']}, not {first['count']}"
        yield Difference(ended, Stage.LENGTH, math.inf, text)
    final = first["final"], other["final"]
    yield from _weights(*final, "the final weights of {}", ended, Stage.FINAL_WEIGHTS)
    for name in sorted(set(first["history"]) & set(other["history"])):
        scale = _typical(first["history"][name])
        expected, seen = len(first["history"][name]), len(other["history"][name])
        if seen != expected:
            text = f"the number of epochs with {name}: {seen}, not {expected}"
            yield Difference(ended, Stage.METRICS, math.inf, text)
        for epoch, (a, b) in enumerate(zip(first["history"][name], other["history"][name]), 1):
            if a != b:
                text = f"{name} in epoch {epoch}: {b:.6g}, not {a:.6g}"
                yield Difference(ended, Stage.METRICS, _relative(a, b, scale), text, path=name)


def _weights(
    first: Record | None, other: Record | None, wording: str, at: int, stage: Stage
) -> Iterator[Difference]:
    if first is None or other is None:
        return
    if any(path.startswith(BY_AGE) for path in (*first, *other)):
        first, other = _by_age(first), _by_age(other)
    for path in {**first, **other}:
        a, b = first.get(path), other.get(path)
        if a is None or b is None:
            text = f"the model: {(a or other[path])['name']} is {'new' if b else 'missing'}"
            yield Difference(at, Stage.MODEL, math.inf, text, path=path)
        elif a["shape"] != b["shape"]:
            text = f"the model: {a['name']} has the shape {b['shape']}, not {a['shape']}"
            yield Difference(at, Stage.MODEL, math.inf, text, path=path)
        elif a["checksum"] != b["checksum"]:
            yield Difference(at, stage, _apart(a, b), wording.format(a["name"]), path=path)


def _by_age(weights: Record) -> Record:
    ranks = (each.get("rank", place) for place, each in enumerate(weights.values()))
    return {f"{BY_AGE}{rank}": each for rank, each in zip(ranks, weights.values())}


def _apart(a: Record, b: Record) -> float:
    """How far the digests of two arrays of one shape differ."""
    pairs = zip([a["largest"], *a["values"]], [b["largest"], *b["values"]])
    return float(
        max(abs(x - y) for x, y in pairs) / max(a["largest"], b["largest"], SMALLEST_SCALE)
    )


def _served(first: Record, other: Record, last: int) -> Iterator[Difference]:
    counts = {
        kind: (first["calls"].get(kind, 0), other["calls"].get(kind, 0))
        for kind in {**first["calls"], **other["calls"]}
    }
    for kind, (expected, seen) in counts.items():
        if seen != expected and kind != DIRECT:
            text = f"it calls {kind} {seen} time(s), not {expected}"
            yield Difference(last, Stage.LENGTH, math.inf, text)
    # Libraries call models directly too, and more often on some releases than on others.
    in_step = {kind for kind, (a, b) in counts.items() if a == b or kind != DIRECT}
    others = {(each["kind"], each["number"]): each for each in other["served"]}
    for entry in first["served"]:
        partner = others.get((entry["kind"], entry["number"]))
        if partner and entry["kind"] in in_step and not partner.get("is_adrift"):
            pair = entry.get("weights"), partner.get("weights")
            weights = _weights(*pair, "the weights of {} differ too", 0, Stage.SERVED)
            note = next((f"; {each.text}" for each in weights if each.size > DATA_TOLERANCE), "")
            for size, text in _results(entry, partner["results"]):
                found = Difference(entry["at"], Stage.SERVED, size, text + note, path=entry["kind"])
                yield found._replace(layer=partner.get("layer"))


def _results(entry: Record, seen: list[Record]) -> Iterator[tuple[float, str]]:
    call = f"{entry['kind']} number {entry['number']} ({entry['name']})"
    if len(seen) != len(entry["results"]):
        yield math.inf, f"{call}: it gives {len(seen)} result(s), not {len(entry['results'])}"
        return
    for index, (a, b) in enumerate(zip(entry["results"], seen), 1):
        result = f"result {index} of {call}" if seen[1:] else f"the result of {call}"
        if a["shape"] != b["shape"]:
            yield math.inf, f"{result} has the shape {b['shape']}, not {a['shape']}"
        elif a["checksum"] != b["checksum"] and not a["shape"]:
            yield _apart(a, b), f"{result} is {b['values'][0]:.6g}, not {a['values'][0]:.6g}"
        elif a["checksum"] != b["checksum"]:
            yield _apart(a, b), result


def _exported(first: list[Record], other: list[Record], last: int) -> Iterator[Difference]:
    if len(first) != len(other):
        text = f"it writes {len(other)} kind(s) of SavedModel, not {len(first)}"
        yield Difference(last, Stage.SIGNATURE, math.inf, text)
    for model, partner in zip(first, other):
        expected, seen = model["signatures"], partner["signatures"]
        said = [
            f"the {side} of {key} are {_listed(tensors)}, not {_listed(expected[key][side])}"
            for key in sorted(expected.keys() & seen.keys())
            for side, tensors in seen[key].items()
            if tensors != expected[key][side]
        ]
        if expected.keys() != seen.keys():
            said.insert(0, f"the signatures are {sorted(seen)}, not {sorted(expected)}")
        if said:
            text = f"the SavedModel {model['name']}: {'; '.join(said)}"
            yield Difference(model["at"], Stage.SIGNATURE, math.inf, text)


def _listed(tensors: dict[str, str]) -> str:
    return " and ".join(f"{name} ({form})" for name, form in tensors.items()) or "none"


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
        if not names and a["values"] and b["values"]:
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
