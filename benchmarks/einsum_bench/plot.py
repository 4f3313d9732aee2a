"""A report as one SVG: a panel for each figure, and a dot for each case."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from xml.etree import ElementTree as xml

from .suites import Json
from .tables import RATIOS, group, speedups, succeeded, value_of
from .timed import PEERS

LABEL_WIDTH, PANEL_WIDTH, GAP, ROW_HEIGHT, HEAD, COLUMNS = 170, 170, 26, 15, 44, 4
STYLE = """text { font: 11px sans-serif; fill: #222 } .title { font-weight: bold }
circle { fill: #2166ac; fill-opacity: .6 } circle.missed { fill: #d6321f }
line { stroke: #e4e4e4 } line.target { stroke: #222; stroke-dasharray: 3 2 }"""


@dataclass(frozen=True)
class Dot:
    name: str
    value: float
    missed: bool


@dataclass(frozen=True)
class Panel:
    title: str
    target: float
    rows: dict[str, list[Dot]]


def counted_panels(rows: Sequence[Json]) -> list[Panel]:
    good = [row for row in succeeded(rows) if "profile" in row]
    return [
        Panel(
            figure,
            max(row["counted"][figure]["target"] for row in good),
            {
                name: [
                    Dot(row["name"], value, figure in row["misses"])
                    for row in members
                    if (value := value_of(row, figure))
                ]
                for name, members in group(good).items()
            },
        )
        for figure in (RATIOS if good else ())
    ]


def timed_panels(rows: Sequence[Json]) -> list[Panel]:
    return [
        Panel(
            f"speed over {peer}",
            1,
            {
                name: [Dot(case, x, x < 0.9) for case, x in speedups(members, peer)]
                for name, members in group(rows).items()
            },
        )
        for peer in PEERS
        if speedups(rows, peer)
    ]


def add(parent: xml.Element, tag: str, text: str = "", **keys: object) -> xml.Element:
    names = {key: key.rstrip("_").replace("_", "-") for key in keys}
    element = xml.SubElement(parent, tag, {names[k]: str(v) for k, v in keys.items()})
    element.text = "".join(c if c.isprintable() else " " for c in text)
    return element


def draw_panel(parent: xml.Element, panel: Panel) -> None:
    """On a logarithmic axis that holds the target, 1 and every dot."""
    values = [dot.value for dots in panel.rows.values() for dot in dots]
    low, high = min([*values, panel.target, 1]), max([*values, panel.target, 1])
    span = math.log(high / low) or 1

    def place(value: float) -> int:
        return round(PANEL_WIDTH * math.log(value / low) / span)

    add(parent, "text", panel.title, y=-26, class_="title")
    ticks: list[int] = []
    for value in (panel.target, low, high, 1):
        if all(abs(place(value) - tick) > 26 for tick in ticks):
            ticks.append(place(value))
            add(
                parent, "text", f"{value:.3g}", x=ticks[-1], y=-11, text_anchor="middle"
            )
    x, bottom = place(panel.target), ROW_HEIGHT * len(panel.rows) - 7
    add(parent, "line", x1=x, x2=x, y1=-7, y2=bottom, class_="target")
    for index, dots in enumerate(panel.rows.values()):
        y = index * ROW_HEIGHT
        add(parent, "line", x2=PANEL_WIDTH, y1=y, y2=y)
        spots: dict[tuple[int, bool], list[Dot]] = {}
        for dot in dots:
            spots.setdefault((place(dot.value), dot.missed), []).append(dot)
        for (x, missed), (first, *rest) in spots.items():
            circle = add(parent, "circle", cx=x, cy=y, r=3)
            if missed:
                circle.set("class", "missed")
            more = f", and {len(rest)} more" if rest else ""
            add(circle, "title", f"{first.name}: {first.value:.2f}{more}")


def draw(report: Json) -> str | None:
    """Nothing if the report has no figure to plot."""
    svg = xml.Element("svg", xmlns="http://www.w3.org/2000/svg")
    add(svg, "style", STYLE)
    add(svg, "rect", width="100%", height="100%", fill="white")
    top = 0
    for panels in (
        timed_panels(report.get("timed", [])),
        counted_panels(report.get("counted", [])),
    ):
        for start in range(0, len(panels), COLUMNS):
            top += HEAD
            for index, name in enumerate(panels[start].rows):
                add(svg, "text", name, x=6, y=top + index * ROW_HEIGHT + 4)
            for column, panel in enumerate(panels[start : start + COLUMNS]):
                left = LABEL_WIDTH + column * (PANEL_WIDTH + GAP)
                draw_panel(add(svg, "g", transform=f"translate({left} {top})"), panel)
            top += ROW_HEIGHT * len(panels[start].rows)
    svg.set("width", str(LABEL_WIDTH + COLUMNS * (PANEL_WIDTH + GAP)))
    svg.set("height", str(top))
    return xml.tostring(svg, encoding="unicode") + "\n" if top else None
