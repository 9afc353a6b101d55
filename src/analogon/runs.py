"""A run's folder: the resolved config, the tables and the report, written from whatever has finished."""

import shutil
import uuid
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import yaml

from analogon.data.analogies import AnalogySet
from analogon.errors import AnalogonError
from analogon.pipeline.artefact import with_upstream
from analogon.pipeline.plan import Cell, Plan
from analogon.pipeline.rows import labelled_rows
from analogon.pipeline.rules import Rules
from analogon.pipeline.store import Store, Stored
from analogon.progress import notice
from analogon.report.formats import markdown, terminal, write_csv
from analogon.report.results import CellFiles, Results
from analogon.report.tables import paper_tables

KINDS = ("retrieval", "pcs", "generation")
SUMMARY = "summary.txt"


def collect(plan: Plan, store: Store) -> Results:
    found = {name: stored for name, artefact in plan.artefacts.items() if (stored := store.find(artefact))}
    finished = [(cell, found[cell.artefact.name]) for cell in plan.cells if cell.artefact.name in found]
    tables = [labelled_rows(each for each in finished if each[0].kind == kind) for kind in KINDS]
    return Results(plan.config.name, *tables, cells=tuple(_files(cell, found) for cell in plan.cells))  # type: ignore[misc]


def _files(cell: Cell, found: dict[str, Stored]) -> CellFiles:
    needed = list(with_upstream([cell.artefact]))
    upstream = {artefact.name: found[artefact.name].path for artefact in needed if artefact.name in found}
    folder, data = upstream.get(cell.artefact.name), upstream.get(cell.artefact.inputs["data"].name)
    split = next(
        (artefact.settings["split"] for artefact in reversed(needed) if "split" in artefact.settings), None
    )
    if data and not folder:  # so that the hole stands in the same row as its finished neighbours
        split = AnalogySet.load(data).resolve_split(split)
    return CellFiles(cell.kind, cell.labels, split, folder, data, upstream)


def write_run(rules: Rules, allow_holes: bool = False) -> Results:
    """Write the run's folder. Files that the user put there stay."""
    results, folder = collect(rules.plan, rules.store), rules.run_folder
    if results.missing() and not allow_holes:
        raise AnalogonError(
            "Some inputs changed while the run was going, or results were deleted. Run again."
        )
    draft = folder / f".draft-{uuid.uuid4().hex}"
    try:
        draft.mkdir(parents=True)
        _write_files(rules.plan, results, draft)
        _replace_files(draft, folder)
        if not results.missing():
            rules.run_marker.touch()
    except OSError as error:
        raise AnalogonError(f"Cannot write {folder}: {error}. Put that right and run again.") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return results


def write_partial_run(rules: Rules) -> None:
    """After a failure, write the tables of what did finish, with the holes marked."""
    holes = sum(not rules.store.find(cell.artefact) for cell in rules.plan.cells)
    if 0 < holes < len(rules.plan.cells):
        write_run(rules, allow_holes=True)
        notice(
            f"{holes} of {len(rules.plan.cells)} cells did not finish. The rest are in {rules.run_folder}."
        )


def _write_files(plan: Plan, results: Results, folder: Path) -> None:
    def write_data(table: pa.Table, name: str) -> None:
        write_csv(table, folder / f"{name}.csv")
        pq.write_table(table, folder / f"{name}.parquet")

    def write_text(text: str, name: str) -> None:
        (folder / name).write_text(text, encoding="utf-8")

    write_text(yaml.safe_dump(plan.config.resolved(), sort_keys=False, allow_unicode=True), "config.yaml")
    for kind in KINDS:
        if (rows := getattr(results, kind)).num_rows:
            write_data(rows, kind)
    index = [
        {"kind": cell.kind, **cell.labels, "folder": cell.folder and str(cell.folder)}
        for cell in results.cells
    ]
    names = dict.fromkeys(name for row in index for name in row)
    write_csv(pa.table({name: [row.get(name) for row in index] for name in names}), folder / "cells.csv")

    tables = paper_tables(results)
    for table in tables:
        write_data(table.arrow(), table.name)
        write_text(markdown(table), f"{table.name}.md")
    write_text("\n".join(terminal(table) for table in tables if table.name.endswith("overall")), SUMMARY)


def _replace_files(draft: Path, folder: Path) -> None:
    """Move the new files in, and delete those of an earlier run that this one does not have."""
    listing = folder / ".files"
    earlier = listing.read_text().splitlines() if listing.exists() else []
    for stale in [*folder.glob(".made-from-*"), *(folder / name for name in earlier)]:
        stale.unlink(missing_ok=True)
    names = [path.relative_to(draft) for path in draft.rglob("*") if path.is_file()]
    listing.write_text("\n".join(map(str, names)))
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        (draft / name).replace(folder / name)
