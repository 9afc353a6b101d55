"""Plots about the models themselves: scores against size, and how training went."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow.parquet as pq

from analogon.report.boards import Board, Entry, shown
from analogon.report.drawing import COLOURS, MUTED, Figure, captions, chart, layer, nominal, number, panels
from analogon.report.results import CellFiles
from analogon.report.tables import Row

_SCORES = {"match": "Match ↑", "wer": "WER ↓", "meteor": "METEOR ↑", "bleu": "BLEU ↑"}
_STAGES = {
    "train_solver": "Learned solvers",
    "train_seq2seq": "Seq2Seq",
    "train_autoencoder": "The autoencoder's warm-up",
    "train_end_to_end": "End-to-end models",
}
_SIZES = {"values": [digit * 10**power for power in range(3, 13) for digit in (1, 3)], "grid": False}
_SIZES |= {"labelExpr": "replace(format(datum.value, '~s'), 'G', 'B')", "labelSeparation": 6}
_RUNS, _POINTS = 20, 150  # in a plot, and on a curve


def model_size(board: Board) -> Figure | None:
    sized = [entry for entry in shown(board.entries) if entry.cell.parameters][:_RUNS]
    if len(sizes := {entry.cell.parameters or 0 for entry in sized}) < 2:
        return None
    sized.sort(key=lambda entry: (_method(entry), entry.cell.parameters))
    names, baseline = captions(e.name for e in sized), [e for e in board.finished if e.is_baseline][:1]
    rows = [
        {"panel": title, "generator": names.get(entry.name), "method": _method(entry)}
        | {"size": entry.cell.parameters, "baseline" if entry.is_baseline else "score": entry.mean(score)}
        for score, title in _SCORES.items()
        for entry in (*sized, *baseline)
        if entry.mean(score) is not None
    ]
    scale = {"type": "log", "nice": False, "domain": [min(sizes) / 2, max(sizes) * 2]}
    place = {"x": number("size", "Parameters", scale=scale, axis=_SIZES)}
    place["y"] = number("score", None, axis={"tickCount": 5})
    layers = [
        layer("rule", {"y": number("baseline", None)}, strokeDash=[4, 3], color=MUTED),
        layer("line", place | {"detail": {"field": "method"}}, color="#c9ced4", strokeWidth=1),
        layer("circle", place | {"color": _colour("generator", names.values())}, size=70, opacity=1),
    ]
    view = {"width": 200, "height": 170, "layer": layers}
    spec = chart(rows, view, **panels(rows, own_y=True))
    caption = "Grey lines join models of one method, and the dashed line is copy-c."
    if len(sized) + len(baseline) < len(board.finished):
        caption += f" It shows {len(sized)} generators whose weights are on this machine."
    return Figure(f"{board.slug}-size", "Scores against model size", caption, spec)


def training_curves(cells: Iterable[CellFiles]) -> Iterator[Figure]:
    runs: dict[str, dict[Path, tuple[str, int]]] = defaultdict(dict)
    for cell in cells:
        for trained in cell.upstream:
            if trained.stage in _STAGES and trained.folder not in runs[trained.stage]:
                labels = cell.labels
                parts = [labels.get("encoder") or labels["generator"]]
                parts += [labels["solver"]] if trained.stage == "train_solver" else []
                parts += [f"seed {trained.settings['seed']}"] if trained.settings["seed"] else []
                name = " · ".join(parts) + "‡" * trained.facts["reduced"]
                if any(name == other for other, _ in runs[trained.stage].values()):
                    name += f" · {labels['dataset']} ({len(runs[trained.stage]) + 1})"
                runs[trained.stage][trained.folder] = name, trained.facts["best_step"]
    for stage, title in _STAGES.items():
        if runs[stage]:
            yield _curves(stage, title, runs[stage])


def _curves(stage: str, title: str, runs: dict[Path, tuple[str, int]]) -> Figure:
    chosen = dict(list(runs.items())[:_RUNS])
    names = captions(name for name, _ in chosen.values())
    rows: list[Row] = []
    for folder, (name, best) in chosen.items():
        curves = pq.ParquetFile(folder / "curves.parquet").read().to_pylist()
        steps = sorted({point["step"] for point in curves})
        kept = {*steps[:: -(-len(steps) // _POINTS)], steps[-1], best}
        rows += [
            {"panel": point["metric"].replace("_", " "), "run": names[name], "step": point["step"]}
            | {"value": point["value"], "best": point["value"] if point["step"] == best else None}
            for point in curves
            if point["step"] in kept
        ]
    rows.sort(key=lambda row: ("loss" not in row["panel"], row["panel"]))
    value = number("value", None, scale={"zero": False}, axis={"tickCount": 5})
    shared = {"x": number("step", "Step", axis={"tickCount": 4}), "color": _colour("run", names.values())}
    line = layer("line", {"y": value}, strokeWidth=1.5)
    kept_point = layer("circle", {"y": value | {"field": "best"}}, size=45, opacity=1)
    view = {"width": 280, "height": 160, "encoding": shared, "layer": [line, kept_point]}
    caption = "A dot marks the checkpoint that was kept."
    caption += f" It shows {len(chosen)} of {len(runs):,} runs." if len(chosen) < len(runs) else ""
    spec = chart(rows, view, **panels(rows, 3, own_y=True))
    return Figure(stage.replace("_", "-"), title, caption, spec)


def _method(entry: Entry) -> str:
    kinds = [each.settings["kind"] for each in entry.cell.upstream if each.stage == "generate"]
    return entry.cell.signature.get("training", "".join(kinds[:1])).partition("@")[0]


def _colour(field: str, names: Iterable[str]) -> dict:
    domain = list(names)
    palette = {"scheme": "tableau20"} if len(domain) > len(COLOURS) else {}
    return nominal(field, scale={"domain": domain, **palette}, legend={"columns": 5})
