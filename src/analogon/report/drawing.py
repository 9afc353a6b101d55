"""A Vega-Lite spec as SVG and PDF, in the report's style."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

lazy import vl_convert

from analogon.report.boards import Entry, short

type Spec = dict[str, Any]

INK, MUTED, RULE = "#1f2933", "#5f6b78", "#dfe3e8"
# Okabe and Ito's colours first, which readers with colour blindness can tell apart.
COLOURS = ["#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9"]
COLOURS += ["#5b4a9e", "#8c6d31", "#b5bd2f", "#222222"]
_LABELS = {"labelColor": INK, "labelFontSize": 11, "labelLimit": 320}
_LABELS |= {"titleColor": MUTED, "titleFontSize": 11, "titleFontWeight": "normal"}
_STYLE = {
    "font": "Helvetica, Arial, Liberation Sans, sans-serif",
    "aria": False,
    "view": {"stroke": None},
    "axis": _LABELS | {"gridColor": "#eceff2", "domainColor": RULE, "tickColor": RULE},
    "legend": _LABELS | {"orient": "top", "title": None, "columnPadding": 14, "symbolLimit": 0},
    "header": _LABELS | {"title": None, "labelFontWeight": "bold", "labelFontSize": 12, "labelPadding": 6},
    "range": {"category": COLOURS},
}


@dataclass(frozen=True)
class Grid:
    """A heat map's content. The page sets it as a table, whose cells are links and whose names stay in view."""

    entries: Sequence[Entry]
    relations: Sequence[str]
    score: str
    low: float  # the score that has no colour


@dataclass(frozen=True, eq=False)
class Figure:
    name: str  # of its files
    title: str
    caption: str
    spec: Spec
    grid: Grid | None = None

    @cached_property
    def svg(self) -> str:
        return _drawn(self.spec)

    @cached_property
    def narrow_svg(self) -> str:
        """For a phone: one panel under another."""
        return _drawn(_narrowed(self.spec))

    def path(self, suffix: str) -> str:
        return f"figures/{self.name}.{suffix}"

    def save(self, run_folder: Path) -> None:
        (run_folder / self.path("svg")).parent.mkdir(exist_ok=True)
        (run_folder / self.path("svg")).write_text(self.svg, encoding="utf-8")
        (run_folder / self.path("pdf")).write_bytes(vl_convert.svg_to_pdf(self.svg))


def _drawn(spec: Spec) -> str:
    return vl_convert.vegalite_to_svg(spec | {"config": _STYLE}, allowed_base_urls=[])


def _narrowed(part: Any) -> Any:
    if not isinstance(part, dict):
        return [*map(_narrowed, part)] if isinstance(part, list) else part
    found = {key: value if key == "data" else _narrowed(value) for key, value in part.items()}
    if isinstance(found.get("width"), int):
        has_names = found.get("encoding", {}).get("y", {}).get("type") == "nominal"
        found["width"] = 200 if has_names else 280
    if found.get("legend"):
        found["legend"] = found["legend"] | {"columns": 2}
    return found | ({"columns": 1} if "facet" in found else {})


def captions(labels: Iterable[str]) -> Mapping[str, str]:
    """A short text for each label, and no two the same: a plot would merge their marks."""
    found: dict[str, str] = {}
    for label in dict.fromkeys(labels):
        text = short(label, 48)
        found[label] = f"{text} ({len(found) + 1})" if text in found.values() else text
    return found


def chart(rows: list[dict[str, Any]], view: Spec, **facet: Any) -> Spec:
    """Users' text goes into `rows` and scales' domains, and never into a field's name or an expression."""
    return {"data": {"values": rows}} | ({"spec": view, **facet} if facet else view)


def layer(mark: str, encoding: Spec, **style: Any) -> Spec:
    return {"mark": {"type": mark, **style}, "encoding": encoding}


def nominal(field: str, **more: Any) -> Spec:
    """In the order of the rows."""
    return {"field": field, "type": "nominal", "sort": None, "title": None} | more


def number(field: str, title: str | None, **more: Any) -> Spec:
    return {"field": field, "type": "quantitative", "title": title} | more


def panels(rows: list[dict[str, Any]], columns: int = 4, own_y: bool = False) -> Spec:
    """One small plot for each value of `panel`, in the order of the rows."""
    order = list(dict.fromkeys(row["panel"] for row in rows))
    # A shared x axis would be drawn under the empty places of the last row too.
    resolve = {"axis": {"x": "independent"}, "scale": {"y": "independent"} if own_y else {}}
    return {"facet": nominal("panel", sort=order), "columns": min(columns, len(order)), "resolve": resolve}
