"""The SATS paper's Tables 2, 4 and 5, for any run."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import nan
from statistics import fmean, stdev
from typing import Any

import pyarrow as pa

from analogon.evaluation.outcomes import CANDIDATE_SETS
from analogon.report.results import Results

type Row = dict[str, Any]

LEVELS = ("overall", "category", "relation")
GENERATION_SCORES = ("exact_match", "edit_f1", "wer", "meteor", "bleu", "copy_a", "copy_b", "copy_c")
SAW_ANSWER, REDUCED = "†", "‡"
MARKS = frozendict(
    {
        SAW_ANSWER: "Fitted on all of a relation's pairs, so it has seen the answer.",
        REDUCED: "A reduced run: fewer steps or a smaller model than the paper's.",
    }
)
SEEDS_NOTE = "± is the standard deviation over seeds."


@dataclass(frozen=True)
class Table:
    """Labels, then scores. A score is NaN where its job failed, and None where there is none to give.

    Where seeds were averaged, the score `x` has its standard deviation in `x_sd`.
    """

    name: str
    title: str
    labels: tuple[str, ...]
    scores: tuple[str, ...]
    rows: list[Row]
    notes: tuple[str, ...] = ()

    def arrow(self) -> pa.Table:
        spreads = [f"{name}_sd" for name in self.scores if any(f"{name}_sd" in row for row in self.rows)]
        return pa.table(
            {name: [row.get(name) for row in self.rows] for name in (*self.labels, *self.scores, *spreads)}
        )


def paper_tables(results: Results) -> list[Table]:
    """For each kind of cell that the run has: the overall table, then by category and by relation."""
    tables = [*_retrieval(results), *_consistency(results), *_generation(results)]
    return [table for table in tables if table.rows]


def marked(row: Row) -> Row:
    """The row, with its model's label marked if a reader must know how it was fitted."""
    model = "generator" if "generator" in row else "solver" if "solver" in row else "encoder"
    marks = SAW_ANSWER * bool(row.get("saw_answer")) + REDUCED * ("|reduced:" in row.get("signature", ""))
    return row | {model: row[model] + marks}


def notes_for(rows: Sequence[Row]) -> tuple[str, ...]:
    """What a reader must know about these marked rows."""
    labels = {row.get(name, "")[-2:] for row in rows for name in ("encoder", "solver", "generator")}
    notes = [f"{mark} {note}" for mark, note in MARKS.items() if any(mark in label for label in labels)]
    cut: dict[str, int] = defaultdict(int)
    for row in rows:
        if row.get("truncated") and "encoder" in row:
            place = f"{row['encoder']} on {row['dataset']}"
            cut[place] = max(cut[place], row["truncated"])
    return (
        *notes,
        *(f"{place}: {count} texts were cut at the model's length limit." for place, count in cut.items()),
    )


def _retrieval(results: Results) -> Iterator[Table]:
    rows = _rows(results, "retrieval", ("top1",))
    for level in LEVELS:
        chosen = [row for row in rows if row["level"] == level]
        labels = _labels(level, "encoder", "solver")
        partly_known = any(row.get("coverage", 1) < 1 for row in chosen)
        values = [(row, row["candidates"], row["top1"]) for row in chosen]
        values += [(row, "coverage", row["coverage"]) for row in chosen if partly_known and "coverage" in row]
        title = "Retrieval: top-1 accuracy by candidate set"
        yield _pivot("table2", title, level, labels, (*CANDIDATE_SETS, "coverage"), values)


def _consistency(results: Results) -> Iterator[Table]:
    scores = ("pcs", "ocs", "nearest_is_b")
    rows = _rows(results, "pcs", scores)
    values = [(row, _group_column(row), row["pcs"]) for row in rows if row["level"] != "relation"]
    columns = sorted({column for _, column, _ in values}, key=lambda name: (name == "all", name))
    yield _pivot(
        "table4", "Pairing consistency (PCS)", "overall", _labels("overall", "encoder"), columns, values
    )
    for level in LEVELS[1:]:
        values = [(row, name, row[name]) for row in rows if row["level"] == level for name in scores]
        yield _pivot("table4", "Consistency of offsets", level, _labels(level, "encoder"), scores, values)


def _group_column(row: Row) -> str:
    return "all (category)" if (row["level"], row["group"]) == ("category", "all") else row["group"]


def _generation(results: Results) -> Iterator[Table]:
    rows = _rows(results, "generation", GENERATION_SCORES)
    for level in LEVELS:
        values = [
            (row, name, row[name]) for row in rows if row["level"] == level for name in GENERATION_SCORES
        ]
        yield _pivot("table5", "Generation", level, _labels(level, "generator"), GENERATION_SCORES, values)


def _rows(results: Results, kind: str, scores: Sequence[str]) -> list[Row]:
    """The finished rows, and an overall row of NaN for each cell that failed."""
    holes = [
        {
            **cell.labels,
            "split": cell.split,
            "level": "overall",
            "group": "all",
            **dict.fromkeys(scores, nan),
        }
        for cell in results.missing(kind)
    ]
    return [marked(row) for row in (*getattr(results, kind).to_pylist(), *holes)]


def _labels(level: str, *models: str) -> tuple[str, ...]:
    return ("dataset", "split", *models, "options", *(() if level == "overall" else ("group",)))


def _pivot(
    name: str,
    title: str,
    level: str,
    labels: Sequence[str],
    columns: Sequence[str],
    values: Sequence[tuple[Row, str, float | None]],
) -> Table:
    """One row for each combination of labels. Values that differ in nothing but their seed are averaged."""
    labels = [label for label in labels if label != "options" or any(row[label] for row, _, _ in values)]
    found: dict[tuple, dict[str, dict[Any, float | None]]] = defaultdict(lambda: defaultdict(dict))
    for row, column, value in values:
        found[tuple(row[label] for label in labels)][column][row["seed"]] = value

    def heading(column: str) -> str:  # a user's category may be called "split"
        return f"{column} (category)" if column in labels else column

    rows = []
    for key, cells in found.items():
        rows.append(dict(zip(labels, key, strict=True)))
        for column, by_seed in cells.items():
            numbers = [value for value in by_seed.values() if value is not None]
            mean = rows[-1][heading(column)] = fmean(numbers) if numbers else None
            if len(numbers) > 1 and mean == mean:
                rows[-1][f"{heading(column)}_sd"] = stdev(numbers)
    present = {column for _, column, _ in values}
    notes = notes_for([row for row, _, _ in values])
    if any(key.endswith("_sd") for row in rows for key in row):
        notes += (SEEDS_NOTE,)
    title += "" if level == "overall" else f", by {level}"
    scores = tuple(heading(column) for column in columns if column in present)
    return Table(f"{name}-{level}", title, tuple(labels), scores, rows, notes)
