"""What makes a run's folder stand alone: its sets, the result of every analogy, and run.json, which lists them."""

import csv
import json
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from functools import cache
from pathlib import Path, PurePath
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from analogon.data.analogies import AnalogySet
from analogon.errors import AnalogonError
from analogon.report.formats import write_csv
from analogon.report.results import CellFiles, Like, Results
from analogon.store.stage import slugify
from analogon.sweep.plan import Plan
from analogon.tasks.registry import TASKS

INDEX, CELLS = "run.json", "cells.csv"
FORMAT = 1


def answers_name(kind: str, labels: Mapping[str, Any], taken: set[str]) -> str:
    """For a cell's analogies. It is added to `taken`."""
    words = [
        slugify(PurePath(value).name if isinstance(value, str) else f"{label}{value}")[:30]
        for label, value in labels.items()
        if value not in (None, "") and not isinstance(value, bool)
    ]
    name = "-".join([kind, *words])[:150]
    name += f"--{len(taken)}" * (name in taken)
    taken.add(name)
    return f"analogies/{name}.parquet"


def write_cells(plan: Plan, results: Results, folder: Path) -> None:
    cells, rows = [], []
    for planned, cell in zip(plan.cells, results.cells, strict=True):
        data = planned.stage.data
        own_set = f"sets/{data.slug}-{data.key}" if cell.analogies is not None else None
        if own_set and not (folder / own_set).exists():
            (folder / own_set).mkdir(parents=True)
            AnalogySet.load(plan.store[data].path).save(folder / own_set)
        if cell.answers and cell.file:
            (folder / cell.file).parent.mkdir(exist_ok=True)
            shutil.copyfile(cell.answers, folder / cell.file)  # an edit of a link would reach the store
        known: dict = {
            "kind": cell.task.name,
            "labels": dict(cell.labels),
            "split": cell.split,
            "set": own_set,
        }
        known |= {"analogies": cell.file, "signature": cell.signature, "like": asdict(cell.like)}
        cells.append(known | {"stopped_at": cell.stopped_at})
        stored = cell.folder and str(
            PurePath(plan.paths.hide(plan.config.results), "store", planned.stage.name)
        )
        rows.append({"kind": cell.task.name, **cell.labels, "split": cell.split, "folder": stored})
        rows[-1]["analogies"] = cell.file
    index = {"format": FORMAT, "name": results.name, "cells": cells, "needs": plan.needs}
    (folder / INDEX).write_text(json.dumps(index, indent=1))
    names = dict.fromkeys(name for row in rows for name in row)
    write_csv(pa.table({name: [row.get(name) for row in rows] for name in names}), folder / CELLS)


def is_run(folder: Path) -> bool:
    try:
        return (folder / INDEX).exists() or (folder / CELLS).exists()
    except OSError, ValueError:  # a system's name need not be a possible path
        return False


def read_run(folder: Path) -> Results:
    """From the folder alone, wherever it is now."""
    if not (folder / INDEX).exists():
        raise AnalogonError(f"{folder} has no {INDEX}. Run its config again, which writes the folder anew.")
    tasks: dict[str, Any] = {task.name: task for task in TASKS}
    whole = folder.absolute()  # Arrow would take a relative path with a colon for a URL
    load = cache(lambda name, split: AnalogySet.load(folder / name).select(split))

    def files(cell: Mapping[str, Any]) -> CellFiles:
        analogies = load(cell["set"], cell["split"]) if cell["set"] else None
        known = tasks[cell["kind"]], cell["labels"], cell["split"], analogies
        if cell["stopped_at"]:
            return CellFiles(*known, None, stopped_at=cell["stopped_at"])
        own = {"file": cell["analogies"], "answers": cell["analogies"] and whole / cell["analogies"]}
        return CellFiles(*known, folder, cell["signature"], like=Like(**cell["like"]), **own)

    with reading(folder):
        index = _index(folder)
        cells = tuple(map(files, index["cells"]))
        scored = {cell.task for cell in cells if cell.folder}
        rows: dict = {
            task: pq.ParquetFile(whole / f"{name}.parquet").read() if task in scored else pa.table({})
            for name, task in tasks.items()
        }
        return Results(index["name"], rows, cells)


def needs_of(folder: Path) -> Iterable[str]:
    """The names in the store that a run was made from. A folder without an index names just its cells."""
    with reading(folder):
        if (folder / INDEX).exists():
            return _index(folder)["needs"]
        with (folder / CELLS).open(encoding="utf-8", newline="") as file:
            return ["/".join(Path(row["folder"]).parts[-2:]) for row in csv.DictReader(file) if row["folder"]]


@contextmanager
def reading(*folders: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError, pa.ArrowException) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        where = " or ".join(dict.fromkeys(map(str, folders)))
        advice = "Copy the whole folder, or run its config again."
        raise AnalogonError(f"Cannot read the run in {where}: {cause}. {advice}") from error


def _index(folder: Path) -> dict[str, Any]:
    index = json.loads((folder / INDEX).read_bytes())
    if index["format"] > FORMAT:
        raise AnalogonError(f"{folder} was written by a later Analogon. Upgrade to read it.")
    return index
