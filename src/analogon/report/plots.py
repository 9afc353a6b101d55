"""The plots of a retrieval or consistency board, and those that generation shares with them."""

from collections.abc import Sequence
from itertools import product
from statistics import fmean

import numpy as np

from analogon.report import drawing
from analogon.report.boards import Board, Entry, one_a_system, shown
from analogon.report.drawing import (
    COLOURS,
    Figure,
    Grid,
    Spec,
    captions,
    chart,
    layer,
    nominal,
    number,
    panels,
)
from analogon.report.leaderboards import Leaderboard
from analogon.report.tables import Row

RELATIONS = 40  # in a plot
PANELS = 12

LANDINGS = {"d": "#2a8f6d", "a": "#c6dbef", "b": "#6baed6", "c": "#2166ac"}
LANDINGS |= {"distractor of d": "#a8d5a2", "distractor of a": "#fde0b8", "distractor of b": "#f6ad55"}
LANDINGS |= {"distractor of c": "#d95f0e", "other distractor": "#9c7a5b"}
LANDINGS |= {"other": "#c9ced4", "cut off": "#b48ead", "refused": "#7a3e73", "unknown word": "#59626c"}
_SHARE = {"scale": {"domain": [0, 1]}, "axis": {"tickCount": 5}}
_NAMES = {"domain": False, "ticks": False, "labelPadding": 6}
_KATO = ("3cosadd", "3cosmul", "adaptive", "adaptive-heldout")


def heat_map(board: Board, candidates: str, score: str) -> Figure | None:
    entries, every = shown(board.by_candidates[candidates]), board.by_candidates[candidates]
    relations, cut = _relations(board, entries, score)
    systems, names = captions(entry.name for entry in entries), captions(relations)
    means = ((e.name, name, e.mean(score, "relation", name)) for e, name in product(entries, relations))
    rows = [{"system": systems[s], "relation": names[r], "score": v} for s, r, v in means if v is not None]
    if not any(row["score"] for row in rows):
        return None
    low = 0.5 if score == "pcs" else 0
    scale = {"domain": [low, 1], "range": ["#f4f8fc", "#0a5ba3"], "interpolate": "rgb", "clamp": True}
    dark = {"test": f"datum.score > {low + 0.6 * (1 - low)}", "value": "white"}
    above = {"orient": "top", "labelAngle": -45, "labelAlign": "left", "domain": False}
    x = nominal("relation", scale={"domain": list(names.values())}, axis=above)
    ink = {"condition": dark, "value": drawing.INK}
    cells = layer("rect", {"color": number("score", None, scale=scale, legend=None)}, stroke="white")
    values = layer("text", {"text": number("score", None, format=".2f"), "color": ink}, fontSize=10)
    view: dict = {"encoding": {"x": x, "y": nominal("system", axis=_NAMES)}, "layer": [cells, values]}
    view["width"] = {"step": 44 if len(relations) <= 16 else 32 if len(relations) <= 26 else 26}
    view["height"] = {"step": 20}
    caption = "Relations run from the highest mean score to the lowest." + cut + _left_out(entries, every)
    title = f"{board.task.scores()[score]} by relation" + (f": {candidates}" if candidates else "")
    name = _name(board, score.replace("_", "-"), "by-relation", candidates)
    return Figure(name, title, caption, chart(rows, view), Grid(entries, relations, score, low))


def landings(board: Board, leaderboards: Sequence[Leaderboard]) -> Figure | None:
    every = [line.entry for each in leaderboards for line in each.lines]
    first = shown(one_a_system(every))
    systems = captions(entry.name for entry in first)
    rows: list[Row] = [
        {"panel": each.candidates, "system": systems[line.entry.name], "landed": place}
        | {"order": order, "share": line.landings[place]}
        for each in leaderboards
        for line in each.lines
        if line.entry.name in systems
        for order, place in enumerate(LANDINGS)
        if place in line.landings
    ]
    places = [place for place in LANDINGS if any(row["landed"] == place for row in rows)]
    if set(places) <= {"d", "other"}:  # it would repeat the leaderboard
        return None
    colours = {"domain": places, "range": [LANDINGS[place] for place in places]}
    x = number("share", "Share of answers", **_SHARE)
    y = nominal("system", scale={"domain": list(systems.values())}, axis=_NAMES)
    colour = nominal("landed", scale=colours, legend={"columns": 0})
    for each in leaderboards:
        own = {line.entry.name: line.entry for line in each.lines}
        gaps = ((text, _absence([own[name]] if name in own else [])) for name, text in systems.items())
        rows += [{"panel": each.candidates, "system": text, "absent": why} for text, why in gaps if why]
    bars = layer("bar", {"x": x, "color": colour, "order": number("order", None)}) | _where("share")
    view: dict = {"encoding": {"y": y}, "layer": [bars, _absent({"x": {"value": 4}}, align="left")]}
    view |= {"width": min(560, 780 // len(leaderboards)), "height": {"step": 20}}
    caption = "d is right; a, b and c are the premises"
    if any("distractor" in place for place in places):
        caption += "; a distractor is a near miss of the text that it is named for"
    rows.sort(key=lambda row: [each.candidates for each in leaderboards].index(row["panel"]))
    spec = chart(rows, view, **(panels(rows) if leaderboards[0].candidates else {}))
    caption += f".{_left_out(first, every)}"
    return Figure(_name(board, "landings"), "Where answers land", caption, spec)


def candidate_drop(board: Board) -> Figure | None:
    finished = [entry for entries in board.by_candidates.values() for entry in entries if entry.finished]
    sets = list(board.by_candidates)
    if len({entry.candidates for entry in finished}) < 2:
        return None
    encoders = captions(list(dict.fromkeys(entry.model for entry in finished))[:PANELS])
    solvers = captions(list(dict.fromkeys(entry.names["solver"] for entry in finished))[: len(COLOURS)])
    entries = [entry for entry in finished if entry.model in encoders and entry.names["solver"] in solvers]
    rows: list[Row] = []
    for name in dict.fromkeys(entry.name for entry in entries):
        own, stretch = {entry.candidates: entry for entry in entries if entry.name == name}, 0
        for candidates in sets:
            if not (e := own.get(candidates)):
                stretch += 1  # a line stops where its system has no score
                continue
            row = {"panel": encoders[e.model], "solver": solvers[e.names["solver"]], "candidates": candidates}
            rows.append(
                row | {"stretch": stretch} | {s: e.mean(s) for s in ("top1", "top1_low", "top1_high")}
            )
    for (model, panel), candidates in product(encoders.items(), sets):
        if why := _absence([entry for entry in board.by_candidates[candidates] if entry.model == model]):
            rows.append({"panel": panel, "candidates": candidates, "absent": why})
    accuracy = number("top1", board.task.scores()["top1"], **_SHARE)
    x = nominal("candidates", scale={"domain": sets, "padding": 0.3}, axis={"labelAngle": 0})
    colour = nominal("solver", scale={"domain": list(solvers.values())}, legend={"columns": 7})
    lines = layer("line", {"y": accuracy, "color": colour, "detail": {"field": "stretch"}}, strokeWidth=1.5)
    points = layer("circle", {"y": accuracy, "color": colour}, opacity=1)
    ends = {"y": accuracy | {"field": "top1_low"}, "y2": {"field": "top1_high"}}
    scored = [
        each | _where("top1")
        for each in (lines, points, layer("rule", ends | {"color": colour}, opacity=0.6))
    ]
    view: dict = {"width": _panel_width(len(encoders)), "height": 200}
    view |= {"encoding": {"x": x}, "layer": [*scored, _absent({"y": {"value": 100}})]}
    caption = "What is left once the premises and near misses may be chosen. Bars are 95% intervals."
    if len(entries) < len(sets) * len({entry.name for entry in entries}):
        caption += " A line breaks where its system has no score."
    spec = chart(rows, view, **panels(rows))
    caption += _left_out(entries, finished)
    return Figure(_name(board, "drop"), "The drop across candidate sets", caption, spec)


def adaptive_weights(board: Board) -> Figure | None:
    """Kato and Hidaka's Figure 1."""
    candidates, every = next(iter(board.by_candidates.items()))
    weighted = {entry.model: None for entry in every if entry.finished and entry.method in _KATO[2:]}
    if not weighted:
        return None
    compared = [e for e in every if e.finished and e.model in weighted and e.method in _KATO]
    compared.sort(key=lambda entry: _KATO.index(entry.method))
    encoders = captions(list(weighted)[:4])
    solvers = captions(list(dict.fromkeys(entry.names["solver"] for entry in compared))[: len(COLOURS)])
    entries = [entry for entry in compared if entry.model in encoders and entry.names["solver"] in solvers]
    relations, cut = _relations(board, entries, "top1")
    names = captions(relations)
    rows = [
        {"panel": encoders[e.model], "solver": solvers[e.names["solver"]], "relation": names[relation]}
        | {"top1": e.mean("top1", "relation", relation)}
        for e, relation in product(entries, relations)
    ]
    solver = nominal("solver", scale={"domain": list(solvers.values())})
    x = number("top1", board.task.scores()["top1"], **_SHARE)
    y = nominal("relation", scale={"domain": list(names.values())}, axis=_NAMES)
    view = layer("bar", {"x": x, "y": y, "color": solver, "yOffset": solver})
    view["width"] = min(520, 760 // len(encoders))
    view["height"] = {"step": 6 * len(solvers) + 8, "for": "position"}
    caption = f"Kato and Hidaka's comparison, on the candidate set “{candidates}”.{cut}{_left_out(entries, compared)}"
    if any(entry.saw_answer for entry in entries):
        caption += " The weights marked † were fitted with the answer's pair, as in their paper."
    spec = chart(rows, view, **panels(rows))
    return Figure(_name(board, "adaptive"), "Adaptive weights by relation", caption, spec)


def pcs_against_accuracy(consistency: Board, retrieval: Board) -> Figure | None:
    scored = {entry.model: entry for entry in consistency.finished}
    sets: list[str] = [name for name in ("neither", "premises") if name in retrieval.by_candidates]
    sets = sets or list(retrieval.by_candidates)[:1]
    offsets = [e for e in retrieval.finished if e.method == "3cosadd" and e.candidates in sets]
    offsets = [entry for entry in offsets if entry.model in scored]
    encoders = captions(list(dict.fromkeys(entry.model for entry in offsets))[:PANELS])
    entries = list({(e.model, e.candidates): e for e in offsets if e.model in encoders}.values())
    relations, cut = _relations(retrieval, entries, "top1", 5 * RELATIONS)
    rows: list[Row] = [
        {"panel": encoders[entry.model], "candidates": entry.candidates, "pcs": pcs, "top1": top1}
        for entry in entries
        for relation in relations
        if (pcs := scored[entry.model].mean("pcs", "relation", relation)) is not None
        and (top1 := entry.mean("top1", "relation", relation)) is not None
    ]
    if not rows:
        return None
    candidates = nominal("candidates", scale={"domain": sets})
    lowest = min(0.5, *(row["pcs"] for row in rows))
    x = number("pcs", "PCS", scale={"domain": [lowest - 0.02, 1], "nice": False}, axis={"tickCount": 5})
    y = number("top1", "Top-1 accuracy of 3CosAdd", **_SHARE)
    points = {"x": x, "y": y, "color": candidates, "shape": candidates}
    chance = layer("rule", {"x": {"datum": 0.5}}, strokeDash=[3, 3], color=drawing.MUTED)
    layers = [layer("point", points, filled=True, size=40), chance | {"data": {"values": [{}]}}]
    view = {"width": _panel_width(len(encoders)), "height": 200, "layer": layers}
    caption = "Each point is a relation, on the candidate set of its colour. The dashed line is chance."
    spec = chart(rows, view, **panels(rows))
    caption += cut + _left_out(entries, offsets)
    return Figure(_name(consistency, "accuracy"), "PCS against accuracy", caption, spec)


def _relations(board: Board, entries: list[Entry], score: str, most: int = RELATIONS) -> tuple[list, str]:
    """The scored relations, easiest first; of very many an even spread, and a sentence that says so."""
    means = {}
    for relation in board.analogies.relations if entries else ():
        scores = [mean for e in entries if (mean := e.mean(score, "relation", relation.name)) is not None]
        if scores:
            means[relation.name] = fmean(scores)
    ordered = sorted(means, key=lambda name: -means[name])
    if len(ordered) <= most:
        return ordered, ""
    places = np.linspace(0, len(ordered) - 1, most).round().astype(int)
    told = f" It shows {most} of {len(ordered):,} relations, evenly spread."
    return [ordered[place] for place in places], told


def _absence(entries: Sequence[Entry]) -> str:
    """Why none of these has a score, if none has."""
    return "" if any(e.finished for e in entries) else "did not finish" if entries else "not run"


def _absent(place: Spec, **style: str) -> Spec:
    words = layer(
        "text", place | {"text": {"field": "absent"}}, color=drawing.MUTED, fontStyle="italic", **style
    )
    return words | _where("absent")


def _where(field: str) -> Spec:
    return {"transform": [{"filter": f"isValid(datum.{field})"}]}


def _left_out(entries: Sequence[Entry], every: Sequence[Entry]) -> str:
    some, total = len({e.name for e in entries}), len({e.name for e in every if e.finished})
    return f" It shows {some} of {total:,} systems; the tables have all." if some < total else ""


def _panel_width(count: int) -> int:
    return min(360, 900 // min(count, 4))


def _name(board: Board, *parts: str) -> str:
    return "-".join(filter(None, (board.slug, *parts)))
