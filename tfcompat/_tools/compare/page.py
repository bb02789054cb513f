"""The report as one HTML page, with no script and nothing to load.

It is built as a tree, so that no name from the user's script can become markup.
"""

from __future__ import annotations

import math
from typing import Any, Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

from tfcompat._tools.compare import table
from tfcompat._tools.compare.verdicts import Verdict

_STYLE = """
:root { color-scheme: light dark }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 60em; margin: 2em auto; padding: 0 1em }
h1 { font-size: 1.4em; overflow-wrap: anywhere } h2 { font-size: 1.1em; margin: 1.5em 0 .3em }
p { margin: .2em 0; overflow-wrap: anywhere } .scroll { overflow-x: auto; margin-top: 1em }
table { border-collapse: collapse; white-space: nowrap }
th, td { text-align: left; padding: .3em 1.2em .3em 0; border-bottom: 1px solid #8885 }
.bad { color: #d43b2f; font-weight: 600 }
.legend span { margin-right: 1.5em; display: inline-block }
.legend svg { width: 2.5em; height: .7em; margin-right: .4em } svg { width: 100% }
text { font-size: 12px; fill: currentColor } polyline { fill: none; stroke-linejoin: round }
"""
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#888888")
_DASHES = ("none", "7 4", "2 3")
_LEFT, _RIGHT, _TOP, _BOTTOM = 70, 880, 12, 290
#: Curves beyond these are left out of the page, though not out of the verdict.
MOST_CHARTS = 12

Point = Sequence[float]


def render(title: str, rtol: float, verdicts: Sequence[Verdict], advice: str | None = None) -> str:
    """The whole page."""
    page = Element("html", lang="en")
    head, body = _add(page, "head"), _add(page, "body")
    _add(head, "meta", charset="utf-8")
    _add(head, "meta", name="viewport", content="width=device-width, initial-scale=1")
    _add(head, "title", title)
    _add(head, "style", _STYLE)
    _add(body, "h1", title)
    _add(body, "p", f"Relative tolerance: {rtol:g}")
    rows = _add(_add(body, "div", class_="scroll"), "table")
    heading = _add(rows, "tr")
    for cell in table.HEADER:
        _add(heading, "th", cell)
    for verdict in verdicts:
        row = _add(rows, "tr")
        for name, cell in zip(table.HEADER, table.cells(verdict)):
            _add(row, "td", cell, class_="bad" * (name == "Verdict" and not verdict.ok))
    for name, lines in table.findings(verdicts, advice):
        _add(body, "h2", name)
        for line in lines:
            _add(body, "p", line)
    for name, curves in list(_curves(verdicts).values())[:MOST_CHARTS]:
        _add(body, "h2", name)
        _chart(body, name, curves)
        legend = _add(body, "p", class_="legend")
        for index in curves:
            sample = _add(_add(legend, "span"), "svg", viewBox="0 0 36 10")
            _line(sample, [(0, 5), (36, 5)], index)
            sample.tail = verdicts[index].run.label
    return "<!doctype html>\n" + tostring(page, encoding="us-ascii", method="html").decode() + "\n"


def _add(parent: Element, tag: str, text: str | None = None, **attributes: object) -> Element:
    names = {
        name.rstrip("_").replace("_", "-"): str(v) for name, v in attributes.items() if v != ""
    }
    element = SubElement(parent, tag, names)
    element.text = text
    return element


def _curves(verdicts: Sequence[Verdict]) -> dict[Any, tuple[str, dict[int, list[Point]]]]:
    """For each value of each training, a title and each run's points."""
    charts: dict[Any, tuple[str, dict[int, list[Point]]]] = {}
    for index, verdict in enumerate(verdicts):
        for place, training in enumerate(verdict.run.trainings):
            for step in training["steps"]:
                for name, (value, _) in step["values"].items():
                    if value is not None:
                        title = f"{training['name']}: {name} at each step"
                        curves = charts.setdefault((place, name), (title, {}))[1]
                        curves.setdefault(index, []).append((step["step"], value))
    return charts


def _chart(parent: Element, title: str, curves: dict[int, list[Point]]) -> None:
    svg = _add(parent, "svg", viewBox="0 0 900 320", role="img", aria_label=title)
    points = [point for curve in curves.values() for point in curve]
    across = _ticks(0, max(5, *(x for x, _ in points)))
    up = _ticks(min(y for _, y in points), max(y for _, y in points))

    def placed(x: float, y: float) -> Point:
        return (
            round(_LEFT + (_RIGHT - _LEFT) * x / across[-1], 1),
            round(_BOTTOM - (_BOTTOM - _TOP) * (y - up[0]) / (up[-1] - up[0]), 1),
        )

    for tick in up:
        height = placed(0, tick)[1]
        _add(svg, "line", x1=_LEFT, x2=_RIGHT, y1=height, y2=height, stroke="#8884")
        _add(svg, "text", f"{tick:.6g}", x=_LEFT - 8, y=height + 4, text_anchor="end")
    for tick in across:
        _add(svg, "text", f"{tick:g}", x=placed(tick, 0)[0], y=_BOTTOM + 20, text_anchor="middle")
    for index, curve in curves.items():
        _line(svg, [placed(*point) for point in curve], index)


def _line(svg: Element, points: Sequence[Point], index: int) -> None:
    # The first run is drawn wide, so that it shows beneath those that agree with it.
    colour = _COLOURS[index % len(_COLOURS)]
    if len(points) == 1:
        _add(svg, "circle", cx=points[0][0], cy=points[0][1], r=3 if index else 5, fill=colour)
    _add(
        svg,
        "polyline",
        points=" ".join(f"{x},{y}" for x, y in points),
        stroke=colour,
        stroke_width=1.5 if index else 3,
        stroke_dasharray=_DASHES[max(0, index - 1) % len(_DASHES)],
    )


def _ticks(low: float, high: float) -> list[float]:
    """About five round numbers that enclose a range."""
    rough = ((high - low) or abs(high) or 1) / 5
    power = 10.0 ** math.floor(math.log10(rough))
    gap = next(factor * power for factor in (1, 2, 5, 10, 20) if factor * power >= rough)
    first = math.floor(low / gap)
    return [index * gap for index in range(first, max(math.ceil(high / gap), first + 1) + 1)]
