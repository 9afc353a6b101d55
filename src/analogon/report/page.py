"""report.html: one file that needs no network."""

import hashlib
import re
from base64 import b64encode
from collections.abc import Sequence
from math import ceil
from pathlib import Path
from typing import Any

import jinja2

from analogon.evaluation.metrics import Metric
from analogon.report.boards import Board, Entry, short
from analogon.report.contents import Report
from analogon.report.drawing import Figure
from analogon.report.examples import examples_json
from analogon.report.leaderboards import Leaderboard
from analogon.version import __version__

FIGURE_BYTES = 3_000_000  # plots past this are linked, not shown
LINES = 2400  # of all leaderboards together

CANDIDATES = {
    "neither": "The premises a, b and c are removed, and there are no distractors: the usual and easiest setting.",
    "distractors": "The premises are removed, and near misses of every text are added.",
    "premises": "The premises a, b and c may be chosen as the answer.",
    "both": "The premises may be chosen, and near misses are added: the hardest setting.",
}
_HERE = Path(__file__).parent


def page(report: Report) -> str:
    strict: dict[str, Any] = {"autoescape": True, "undefined": jinja2.StrictUndefined}
    loader = jinja2.FileSystemLoader(_HERE)
    environment = jinja2.Environment(loader=loader, trim_blocks=True, lstrip_blocks=True, **strict)
    environment.filters |= {"score": _score, "signed": _signed, "count": "{:,.0f}".format, "short": short}
    environment.globals |= {"columns": _columns, "reach": _reach, "ceiling": _ceiling}
    environment.globals |= {"categories": _categories}
    environment.globals |= {"candidate_sets": CANDIDATES, "images": _images(report.figures)}
    environment.globals |= {"most": max(20, LINES // max(1, len(report.leaderboards)))}
    script = (_HERE / "page.js").read_text(encoding="utf-8")
    style, signed = (_HERE / "page.css").read_text(encoding="utf-8"), hashlib.sha256(script.encode())
    parts = {"style": style, "script": script, "script_hash": b64encode(signed.digest()).decode()}
    parts["examples"] = examples_json([section.board for section in report.sections])
    return environment.get_template("page.html").render(report=report, version=__version__, **parts)


def _images(figures: Sequence[Figure]) -> dict[Figure, tuple[str, int]]:
    """Each plot that fits as a data URL, and its width. As an image, an SVG can run and fetch nothing."""
    images, room = {}, FIGURE_BYTES
    for figure in figures:
        url = "data:image/svg+xml;base64," + b64encode(figure.svg.encode()).decode()
        if len(url) <= room and (width := re.search(r'width="(\d+)', figure.svg)):
            images[figure], room = (url, int(width[1])), room - len(url)
    return images


def _columns(leaderboard: Leaderboard) -> dict[str, Metric]:
    """Those beside the score. A ceiling that all the systems share stands below the table."""
    entries, board = [line.entry for line in leaderboard.lines if line.entry.finished], leaderboard.board
    told = {board.score, *["ceiling"] * (_ceiling(leaderboard) is not None)}
    metrics = [each for each in board.task.metrics if each.heading and each.name not in told]
    return {m.name: m for m in metrics if any(entry.mean(m.name) not in (None, m.usual) for entry in entries)}


def _ceiling(leaderboard: Leaderboard) -> float | None:
    """The ceiling, if all the systems share one."""
    found = {line.entry.mean("ceiling") for line in leaderboard.lines if line.entry.finished}
    return found.pop() if len(found) == 1 else None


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


def _signed(value: float) -> str:
    return f"{value:+z.3f}".replace("-", "−")
