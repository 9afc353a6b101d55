"""Scores against layer and against step, and the choice of a best layer."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from analogon.report.boards import Board, Entry
from analogon.report.drawing import COLOURS, Figure, captions, chart, layer, nominal, number, panels
from analogon.report.tables import AXES

_LINES, _NAMED = 20, 6  # in a plot, and in its caption
_ON_VALIDATION = "validation"


class Best(NamedTuple):
    entry: Entry
    chosen_on: str  # the split
    is_held_out: bool  # else by the questions that it is scored on

    @property
    def told(self) -> str:
        return f"chosen on {self.chosen_on}" + ", which flatters its score" * (not self.is_held_out)


def best_layer(entries: Sequence[Entry], split: str, score: str) -> Best:
    """Of one system's layers, the earliest of the best."""
    held_out, is_held_out = f"validation_{score}", False
    if all(entry.mean(held_out) is not None for entry in entries):
        score, split, is_held_out = held_out, _ON_VALIDATION, split != "all"
    return Best(
        max(entries, key=lambda entry: entry.mean(score) or 0), split.replace("all", "test"), is_held_out
    )


def curves(board: Board) -> list[Figure]:
    lines = {
        axis: _lines([e for e in board.finished if axis in e.axes], axis) for axis in ("layer", "checkpoint")
    }
    return [_plot(board, own, axis) for axis, own in lines.items() if own]


def _lines(entries: Sequence[Entry], axis: str) -> dict[tuple[str, str], list[Entry]]:
    """By candidate set and system, the entries in the order of the axis."""
    same = [name for name in AXES if len({entry.axes.get(name) for entry in entries}) == 1]
    found = defaultdict(list)
    for entry in entries:
        found[entry.candidates, entry.name_without(axis, *same)].append(entry)
    key = "layer" if axis == "layer" else "step"
    for line in found.values():
        line.sort(key=lambda entry: (entry.cell.labels[key] is None, entry.cell.labels[key] or 0))
    return {name: line for name, line in found.items() if len(line) > 1}


def _plot(board: Board, every: dict[tuple[str, str], list[Entry]], axis: str) -> Figure:
    systems, score = list(dict.fromkeys(system for _, system in every)), board.score
    names = captions(systems[:_LINES])
    lines = {key: line for key, line in every.items() if key[1] in names}
    steps = [[entry.cell.labels["step"] for entry in line] for line in lines.values()]
    has_steps = all(None not in own and len(set(own)) == len(own) for own in steps)
    along = "step" if axis == "checkpoint" and has_steps else axis
    chooses = axis == "layer" and bool(board.task.baseline)
    best = {key: best_layer(line, board.split, score) for key, line in lines.items() if chooses}
    rows: list[dict[str, Any]] = []
    for key, line in lines.items():
        for entry in line:
            row = {"panel": key[0], "system": names[key[1]], "at": entry.cell.labels[along]}
            row |= {"score": entry.mean(score), "low": entry.mean(f"{score}_low")}
            is_best = key in best and best[key].entry is entry
            mark = {"validated" if best[key].is_held_out else "peeked": row["score"]} if is_best else {}
            rows.append(row | {"high": entry.mean(f"{score}_high")} | mark)

    ticks = {
        "tickMinStep": 1,
        "format": ",d",
        "grid": False,
        "labelExpr": "datum.value % 1 ? '' : datum.label",
    }
    x = number("at", along.capitalize(), axis=ticks, scale={"nice": False, "zero": False, "padding": 10})
    x = nominal("at", axis={"labelAngle": -45}) if along == "checkpoint" else x
    palette = {"scheme": "tableau20"} if len(names) > len(COLOURS) else {}
    colour = nominal("system", scale={"domain": list(names.values()), **palette}, legend={"columns": 3})
    y = number("score", board.task.scores()[score], scale={"zero": False}, axis={"tickCount": 5})
    ring = {"size": 190, "filled": False, "strokeWidth": 1.5, "opacity": 1}
    layers = [
        layer("area", {"y": y | {"field": "low"}, "y2": {"field": "high"}}, opacity=0.15),
        layer("line", {"y": y}, strokeWidth=1.5),
        layer("circle", {"y": y}, size=25, opacity=1),
        layer("point", {"y": y | {"field": "validated"}}, **ring),
        layer("point", {"y": y | {"field": "peeked"}}, shape="triangle-up", **ring),
    ]
    layers[0]["encoding"]["color"] = colour | {"legend": colour["legend"] | {"symbolOpacity": 1}}
    sets = {row["panel"] for row in rows}
    view = {"width": 520 if len(sets) == 1 else 340, "height": 230, "encoding": {"x": x, "color": colour}}
    spec = chart(rows, view | {"layer": layers}, **(panels(rows, 2) if len(sets) > 1 else {}))
    caption = ["Bands are 95% intervals."] if any(row["low"] is not None for row in rows) else []
    caption += _choices(best, score) if best else []
    caption += [f"It shows {len(names)} of {len(systems):,} systems."] if len(names) < len(systems) else []
    title = f"{board.task.scores()[score]} by {along}" + (
        f": {min(sets)}" if len(sets) == 1 and min(sets) else ""
    )
    return Figure(f"{board.slug}-by-{along}", title, " ".join(caption), spec)


def _choices(best: dict[tuple[str, str], Best], score: str) -> Iterator[str]:
    for told, is_held_out in dict.fromkeys((each.told, each.is_held_out) for each in best.values()):
        yield f"A {'ring' if is_held_out else 'triangle'} marks the best layer, {told}."
    for (candidates, system), (entry, *_) in list(best.items())[:_NAMED]:
        yield f"{system}, {candidates}: layer {entry.cell.labels['layer']}, with {entry.mean(score) or 0:.3f}."
