"""Turn the samples of several lines into Markdown tables."""

from __future__ import annotations

from statistics import median
from typing import Callable, Dict, List, Mapping, NamedTuple

from benchmarks.timing import Samples

#: One line's samples, by benchmark.
Line = Dict[str, Samples]
#: The value in each round. It raises ``KeyError`` where a line lacks the contender.
Figure = Callable[[Line], List[float]]
#: An epoch of ``training.mlp``, and the array of ``growth``.
STEPS, ARRAY = 512, 2**31


class Row(NamedTuple):
    title: str
    figure: Figure
    target: str = ""
    #: Whether a median meets the target on a line.
    met: Callable[[float, str], bool] = lambda value, line: True
    digits: int = 2


def value(name: str, who: str, measure: str, factor: float = 1) -> Figure:
    """What was measured, times a factor."""
    return lambda line: [each * factor for each in line[name][who][measure]]


def ratio(name: str, top: str, bottom: str, measure: str = "steady") -> Figure:
    """One contender's time over another's in the same round."""
    return lambda line: [
        one / other for one, other in zip(line[name][top][measure], line[name][bottom][measure])
    ]


def _at_least(title: str, figure: Figure, bound: float) -> Row:
    return Row(title, figure, f"≥ {bound}", lambda value, _: value >= bound)


def _at_most(title: str, figure: Figure, bound: float, digits: int = 2) -> Row:
    return Row(title, figure, f"≤ {bound}", lambda value, _: value <= bound, digits)


def _over_fit(title: str, measure: str, bar: str = "") -> Row:
    def met(value: float, line: str) -> bool:
        return value >= {"1.15": 1, "2.4": 3}.get(line, 5)

    figure = ratio("training.mlp", "model.fit" + bar, "tfcompat" + bar, measure)
    return Row(title, figure, "≥ 1, 3, 5", met)


SPEED = [
    _over_fit("MLP, over `model.fit`", "steady"),
    _over_fit("… both with the progress bar", "steady", ", bar"),
    _over_fit("… a whole later call", "later"),
    Row("… a whole first call", ratio("training.mlp", "model.fit", "tfcompat", "first")),
    _at_least(
        "MLP, over `steps_per_execution`",
        ratio("training.mlp", "steps_per_execution", "tfcompat"),
        1,
    ),
    *(
        _at_least(title, ratio("training.conv", "model.fit", "tfcompat", measure), 0.97)
        for title, measure in (
            ("conv, over `model.fit`", "steady"),
            ("… a whole later call", "later"),
            ("… a whole first call", "first"),
        )
    ),
    *(
        _at_least(
            f"6 {kind}, over Keras's workers",
            ratio(f"loading.{kind}", "model.fit", "tfcompat", "later"),
            1,
        )
        for kind in ("threads", "processes")
    ),
]
ON_DATASETS = [
    _at_least(title, ratio(f"datasets.{name}", other, "tfcompat", "later"), target)
    for title, name, other, target in (
        ("MLP, over `model.fit`", "table", "Keras", 4),
        ("… over `steps_per_execution`", "table", "steps_per_execution", 1),
        ("… over the bare loop", "table", "bare loop", 0.85),
        ("4 replicas, over `model.fit`", "replicas", "Keras", 4),
        ("… over `steps_per_execution`", "replicas", "steps_per_execution", 1),
        ("a callback with a batch method", "watched", "Keras", 1.2),
        ("batches of images", "images", "Keras", 1),
        ("JPEGs from TFRecords", "photos", "Keras", 0.95),
        ("over `model.evaluate`", "evaluate", "Keras", 4),
        ("over `model.predict`", "predict", "Keras", 3),
    )
]
COST = [
    _at_most("following rows, a step", ratio("following.step", "followed", "plain", "later"), 1.03),
    _at_most("… tracing ResNet-50", ratio("following.tracing", "followed", "plain", "first"), 1.2),
    _at_most("MLP, over the bare loop", ratio("training.mlp", "tfcompat", "bare loop"), 1.15),
    *(
        _at_most(title, ratio(f"custom_loop.{name}", "tfcompat", "by hand"), 1.1)
        for title, name in (
            ("`run_replica`, over by hand", "one_replica"),
            ("… on 8 replicas", "eight_replicas"),
        )
    ),
    *(
        _at_most(title, ratio("training.portable", f"{name}, portable", name, measure), 1.15)
        for title, name, measure in (
            ("portable mode, MLP with dropout", "mlp", "steady"),
            ("… a whole first call", "mlp", "first"),
            ("portable mode, conv", "conv", "steady"),
        )
    ),
    Row("10 times the rows", ratio("growth.rows", "10x", "1x", "later"), "10", digits=1),
    Row("10 times the calls", ratio("growth.calls", "10x", "1x", "later"), "10", digits=1),
]
AMOUNTS = [
    Row("MLP, µs a step", value("training.mlp", "tfcompat", "steady", 1e6 / STEPS), digits=0),
    Row(
        "`run_replica`, µs a call",
        value("custom_loop.one_replica", "tfcompat", "steady", 1e6),
        digits=0,
    ),
    _at_most("`import tfcompat`, ms", value("importing.tfcompat", "tfcompat", "first", 1e3), 50, 0),
    _at_most(
        "peak with a 2 GiB array, over its size",
        value("growth.array", "tfcompat", "bytes", 1 / ARRAY),
        1.25,
    ),
    *(
        Row(title, value(f"growth.{name}", who, "bytes", 2**-20), digits=1)
        for title, name, who in (
            ("peak with it as a memmap, MiB", "memmap", "tfcompat"),
            ("growth in 102,400 rows, MiB", "rows", "10x"),
            ("growth in 2,000 calls, MiB", "calls", "10x"),
        )
    ),
    *(
        Row(title, value("datasets.photos", who, "bytes", 2**-20), digits=1)
        for title, who in (("peak with JPEGs, MiB", "tfcompat"), ("… 10 times as many", "10x"))
    ),
]


def _cell(row: Row, name: str, line: Line) -> str:
    try:
        values = row.figure(line)
    except KeyError:
        return ""
    middle, low, high = (f"{v:.{row.digits}f}" for v in (median(values), min(values), max(values)))
    middle = middle if row.met(median(values), name) else f"**{middle}**"
    return f"{middle} ({low} to {high})" if values[1:] else middle


def tables(results: Mapping[str, Line]) -> list[str]:
    """The lines of text of all tables."""
    text = [""]
    for title, rows in (
        *(
            ("Times as fast, on arrays and loaders", SPEED),
            ("Times as fast, on a Dataset", ON_DATASETS),
        ),
        *(("Times as long", COST), ("Amount", AMOUNTS)),
    ):
        cells = [[title, "Target", *results], ["---"] * (len(results) + 2)]
        for row in rows:
            cells.append([row.title, row.target, *(_cell(row, *each) for each in results.items())])
        text += [*(f"| {' | '.join(each)} |" for each in cells), ""]
    return text
