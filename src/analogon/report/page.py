"""report.html: one file that needs no network."""

import hashlib
import re
from base64 import b64encode
from collections.abc import Mapping, Sequence
from math import ceil
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import jinja2

from analogon.data.sample import Analogy, sample, spell_out
from analogon.evaluation.metrics import Metric
from analogon.report import glossary
from analogon.report.boards import Board, Entry, short
from analogon.report.contents import Report
from analogon.report.controls import needed
from analogon.report.drawing import Figure
from analogon.report.examples import examples_json, has_examples
from analogon.report.leaderboards import Leaderboard
from analogon.version import __version__

FIGURE_BYTES = 3_000_000  # plots past this are linked, not shown
LINES = 2400  # of all leaderboards together

_CELL_BYTES = 300  # of a heat map, with its link
_HERE = Path(__file__).parent


def page(report: Report) -> str:
    strict: dict[str, Any] = {"autoescape": True, "undefined": jinja2.StrictUndefined}
    loader = jinja2.FileSystemLoader(_HERE)
    environment = jinja2.Environment(loader=loader, trim_blocks=True, lstrip_blocks=True, **strict)
    environment.filters |= {"score": _score, "signed": _signed, "count": "{:,.0f}".format, "short": short}
    environment.filters |= {"p": _p}
    environment.globals |= {"columns": _columns, "reach": _reach, "shared": _shared, "needed": needed}
    environment.globals |= {"categories": _categories, "glossary": glossary}
    environment.tests |= {"has_examples": has_examples}
    environment.globals |= {"link": _link, "failures": _failures, "example": _example(report)}
    environment.globals |= {"images": _images(report.figures)}
    environment.globals |= {"most": max(20, LINES // max(1, len(report.leaderboards)))}
    script = "\n".join((_HERE / name).read_text(encoding="utf-8") for name in ("examples.js", "page.js"))
    style, signed = (_HERE / "page.css").read_text(encoding="utf-8"), hashlib.sha256(script.encode())
    parts = {"style": style, "script": script, "script_hash": b64encode(signed.digest()).decode()}
    parts["examples"] = examples_json([section.board for section in report.sections])
    return environment.get_template("page.html").render(report=report, version=__version__, **parts)


def _images(figures: Sequence[Figure]) -> dict[Figure, list[tuple[str, int]]]:
    """Each plot that fits, for a wide screen and a narrow one. A grid needs no image."""
    images, room = {}, FIGURE_BYTES
    for figure in figures:
        if grid := figure.grid:
            own, size = [], _CELL_BYTES * len(grid.entries) * len(grid.relations)
        else:
            own = [_image(figure.svg), _image(figure.narrow_svg)]
            size = sum(len(url) for url, _ in own)
        if size <= room:
            images[figure], room = own, room - size
    return images


def _image(svg: str) -> tuple[str, int]:
    """A data URL, and its width. As an image, an SVG can run and fetch nothing."""
    return "data:image/svg+xml;base64," + b64encode(svg.encode()).decode(), int(
        re.findall(r'width="(\d+)', svg)[0]
    )


def _link(target: str, choices: Mapping[str, str]) -> str:
    """An address within the page, as page.js reads it."""
    return f"#{target}?{urlencode(choices)}".removesuffix("?")


def _failures(board: Board, entry: Entry, relation: str) -> str:
    choices = {
        "results": board.slug,
        board.slug: entry.candidates,
        "system": entry.name,
        "relation": relation,
    }
    return _link("examples", choices | {"answer": "wrong", "search": "", "cards": ""})


def _example(report: Report) -> Analogy | None:
    """A short one of the first set."""
    for board in (section.board for section in report.sections if section.board.finished):
        some = spell_out(board.analogies, sample(board.analogies, 20, 0))
        return min(some, key=lambda each: len(each.a + each.b + each.c + each.accepted[0]))
    return None


def _columns(leaderboard: Leaderboard) -> dict[str, Metric]:
    """Those beside the score. A ceiling that all the systems share stands below the table."""
    entries, board = [line.entry for line in leaderboard.lines if line.entry.finished], leaderboard.board
    told = {board.score, "wrong_pair", *_shared(leaderboard)}
    metrics = [each for each in board.task.metrics if each.heading and each.name not in told]
    return {m.name: m for m in metrics if any(entry.mean(m.name) not in (None, m.usual) for entry in entries)}


def _shared(leaderboard: Leaderboard) -> dict[str, float]:
    """The ceilings that all the systems share."""
    entries = [line.entry for line in leaderboard.lines if line.entry.finished]
    found = {name: {entry.mean(name) for entry in entries} for name in ("blind_ceiling", "ceiling")}
    return {name: value for name, own in found.items() if len(own) == 1 and (value := own.pop()) is not None}


def _reach(board: Board) -> float:
    """The score at the right end of a board's bars."""
    highest = max((entry.mean(f"{board.score}_high") or 0 for entry in board.finished), default=1)
    return 1 if highest > 0.5 else max(1, ceil(highest * 10)) / 10


def _categories(entries: Sequence[Entry]) -> list[str]:
    """Those that get a column. Of very many none does, and the tables have them."""
    found = sorted({group for entry in entries for level, group in entry.rows if level == "category"})
    return found if 1 < len(found) <= 8 else []


def _score(value: float | None) -> str:
    return "–" if value is None else f"{value:.3f}"


def _p(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"


def _signed(value: float) -> str:
    return f"{value:+z.3f}".replace("-", "−")
