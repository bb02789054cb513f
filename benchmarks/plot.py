"""Draw the MLP's time for a step, for each contender on each line."""

from __future__ import annotations

from pathlib import Path
from statistics import median
from typing import Mapping

import matplotlib
from matplotlib.figure import Figure

from benchmarks import report

COLOURS = {
    "model.fit": "#8c8c8c",
    "steps_per_execution": "#e69f00",
    "bare loop": "#56b4e9",
    "tfcompat": "#005a8c",
}


def draw(results: Mapping[str, report.Line], path: Path) -> None:
    """Bars at the medians, with whiskers from the least to the most."""
    figure = Figure(figsize=(8, 3.4), layout="constrained")
    axes = figure.subplots()
    for place, line in enumerate(results.values()):
        present = [name for name in COLOURS if name in line["training.mlp"]]
        for index, name in enumerate(present):
            values = report.value("training.mlp", name, "steady", 1e6 / report.STEPS)(line)
            middle, at = median(values), place + 0.21 * (index - (len(present) - 1) / 2)
            spread = [[middle - min(values)], [max(values) - middle]]
            label = name if place == len(results) - 1 else None
            axes.bar(at, middle, 0.2, yerr=spread, color=COLOURS[name], label=label)
    axes.set_xticks(range(len(results)), list(results))
    axes.set(xlabel="TensorFlow", ylabel="µs a step (less is better)")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=len(COLOURS), frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "tfcompat"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
