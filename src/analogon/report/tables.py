"""Tables of scores, and the notes below them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import nan
from statistics import fmean, stdev
from typing import Any

lazy import pyarrow as pa

from analogon.data import fitted
from analogon.report.results import Reported, Results

type Row = dict[str, Any]
type Value = tuple[Row, str, float | None]  # with the row that it comes from, and its column

LEVELS = ("overall", "category", "relation")
SAW_ANSWER, REDUCED, FITTED = "†", "‡", "§"
MARKS = {
    SAW_ANSWER: "Fitted on all of a relation's pairs, so it has seen the answer.",
    REDUCED: "A reduced run: fewer steps or a smaller model than the paper's.",
    FITTED: fitted.NOTE,
}
_SYSTEM = ("scorer", "encoder", "solver", "generator", "prompt")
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
        notes = ["notes"] if any(row.get("notes") for row in self.rows) else []
        names = (*self.labels, *self.scores, *spreads, *notes)
        return pa.table({name: [row.get(name) for row in self.rows] for name in names})


def paper_tables(results: Results) -> list[Table]:
    """For each task that the run has: the overall table, then by category and by relation."""
    return [table for task in results.rows for table in task.tables(_rows(results, task)) if table.rows]


def marked(row: Row) -> Row:
    """The row, with its model's label marked if a reader must know how it was fitted."""
    model = "generator" if "generator" in row else "solver" if "solver" in row else "encoder"
    marks = SAW_ANSWER * bool(row.get("saw_answer")) + REDUCED * ("|reduced:" in row.get("signature", ""))
    return row | {model: row[model] + marks + FITTED * (fitted.NOTE in row.get("notes", ""))}


def notes_for(rows: Sequence[Row]) -> tuple[str, ...]:
    """What a reader must know about these marked rows."""
    labels = {(row.get(name) or "")[-len(MARKS) :] for row in rows for name in _SYSTEM}
    notes = [f"{mark} {note}" for mark, note in MARKS.items() if any(mark in label for label in labels)]
    by_set: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        by_set[row.get("dataset", "")].append(row)
    for dataset, own in by_set.items():
        notes += [f"{dataset}: " * (len(by_set) > 1) + note for note in (*_pools(own), *_stored_notes(own))]
    return tuple(notes)


def joined_notes(rows: Iterable[Row]) -> str:
    """One cell of notes for a row that stands for several."""
    return "\n".join(dict.fromkeys(line for row in rows for line in row.get("notes", "").splitlines()))


def _stored_notes(rows: Sequence[Row]) -> Iterator[str]:
    """Each note once, after the names of those whom it concerns, unless it concerns all."""
    holders: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        for line in row.get("notes", "").splitlines():
            holders[line].append(row)
    holders.pop(fitted.NOTE, None)  # its mark tells
    every = {label: {row.get(label) for row in rows} for label in (*_SYSTEM, "candidates")}
    for line, own in holders.items():
        some = {label: list(dict.fromkeys(row.get(label) for row in own)) for label in every}
        names = [_few(found) for key, found in some.items() if len(found) < len(every[key]) and all(found)]
        yield f"{' · '.join(names)}: {line}" if names else line


def _pools(rows: Sequence[Row]) -> Iterator[str]:
    sizes: dict[str, dict[int, None]] = defaultdict(dict)
    for row in rows:
        if row.get("pool_size", nan) > 0:
            sizes[row["candidates"]][row["pool_size"]] = None
    if unlike := next((own for own in sizes.values() if len(own) > 1), None):
        pools = _few([f"{size:,}" for size in unlike], " or ")
        yield f"These scores are among {pools} candidates, and compare only within one pool. See --vocabulary set."


def _few(names: Sequence[Any], between: str = ", ") -> str:
    return between.join(names[:4]) + (f" and {len(names) - 4:,} more" if len(names) > 4 else "")


def _rows(results: Results, task: type[Reported]) -> list[Row]:
    """The finished rows, and an overall row of NaN for each cell that failed."""
    hole = {"level": "overall", "group": "all"} | {m.name: nan for m in task.metrics if m.usual is None}
    holes = [{**cell.labels, "split": cell.split, **hole} for cell in results.missing(task)]
    return [marked(row) for row in (*results.rows[task].to_pylist(), *holes)]


def pivot(name: str, title: str, level: str, columns: Collection[str], values: Sequence[Value]) -> Table:
    """One row for each combination of labels. Values that differ in nothing but their seed are averaged."""
    given = [label for label in (*_SYSTEM, "options") if any(row.get(label) for row, _, _ in values)]
    labels = ["dataset", "split", *given, *(() if level == "overall" else ("group",))]
    found: dict[tuple, dict[str, dict[Any, float | None]]] = defaultdict(lambda: defaultdict(dict))
    sources: dict[tuple, list[Row]] = defaultdict(list)
    for row, column, value in values:
        found[key := tuple(row[label] for label in labels)][column][row["seed"]] = value
        sources[key].append(row)

    def heading(column: str) -> str:  # a user's category may be called "split"
        return f"{column} (category)" if column in (*labels, "notes") else column

    rows = []
    for key, cells in found.items():
        rows.append(dict(zip(labels, key, strict=True)) | {"notes": joined_notes(sources[key])})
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
