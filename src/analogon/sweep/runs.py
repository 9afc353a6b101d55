"""A run's folder: the resolved config, the tables and the report, written from whatever has finished."""

import shutil
import uuid
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from math import prod
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import yaml
from safetensors import safe_open

from analogon.data.analogies import AnalogySet
from analogon.errors import AnalogonError
from analogon.models import hub
from analogon.store.stage import Artefact, with_upstream
from analogon.sweep.plan import Cell, Plan
from analogon.pipeline.rows import labelled_rows
from analogon.cluster.rules import Rules
from analogon.store.store import Store
from analogon.store.stored import Stored
from analogon.progress import notice
from analogon.report.contents import report_of
from analogon.report.formats import latex, markdown, terminal, write_csv
from analogon.report.leaderboards import comparison_rows
from analogon.report.page import page
from analogon.report.results import KINDS, CellFiles, Like, Results, Upstream
from analogon.report.tables import paper_tables

SUMMARY = "summary.txt"


def collect(plan: Plan, store: Store) -> Results:
    found = {name: stored for name, artefact in plan.artefacts.items() if (stored := store.find(artefact))}
    finished = [(cell, found[cell.artefact.name]) for cell in plan.cells if cell.artefact.name in found]
    tables = {kind: labelled_rows(each for each in finished if each[0].kind == kind) for kind in KINDS}
    upstream = {
        name: Upstream(plan.artefacts[name].stage, stored.path, stored.settings, stored.facts)
        for name, stored in found.items()
    }
    load = cache(lambda name: AnalogySet.load(found[name].path))

    def files(cell: Cell) -> CellFiles:
        needed, data = list(with_upstream([cell.artefact])), cell.artefact.inputs["data"].name
        split = next(each.settings["split"] for each in reversed(needed) if "split" in each.settings)
        analogies = None
        if data in found:
            with suppress(AnalogonError):  # a split that the set lacks is why its cell is a hole
                split, analogies = load(data).resolve_split(split), load(data).select(split)
        known = (cell.kind, cell.labels, split or "", analogies)
        if not (stored := found.get(cell.artefact.name)):
            return CellFiles(*known, None, stopped_at=next(a.name for a in needed if a.name not in found))
        made_from = tuple(upstream[each.name] for each in needed[:-1] if each.name in found)
        parameters = _parameters(cell.artefact.inputs.get("shard0"), found)
        return CellFiles(
            *known,
            stored.path,
            stored.manifest["signature"],
            made_from,
            parameters=parameters,
            like=Like(**stored.facts.get("like", {})),
        )

    return Results(plan.config.name, **tables, cells=tuple(map(files, plan.cells)))


def _parameters(generate: Artefact | None, found: Mapping[str, Stored]) -> int | None:
    """The size of a generator, from the headers of its weights. It never fetches them."""
    if generate is None:
        return None
    if "model" in generate.files:
        folder = generate.files["model"].path
    elif not (source := generate.inputs.get("model")) or source.name not in found:
        return None
    elif commit := found[source.name].facts.get("commit"):
        if not (cached := hub.cached_folder(source.settings["model"], commit)):
            return None
        folder = cached
    else:
        folder = found[source.name].path / "model"
    count = 0
    for path in folder.glob("*.safetensors"):
        with safe_open(path, "numpy") as weights:
            count += sum(prod(weights.get_slice(name).get_shape()) for name in weights.keys())  # noqa: SIM118
    return count or None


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
        write_files(rules.plan, results, draft)
        written = _replace_files(draft, folder)
        if not results.missing():
            rules.mark_run(written)
    except OSError as error:
        raise AnalogonError(f"Cannot write {folder}: {error}. Put that right and run again.") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return results


def write_partial_run(rules: Rules) -> None:
    """After a failure, write the tables of what did finish, with the holes marked."""
    holes = sum(not rules.store.find(cell.artefact) for cell in rules.plan.cells)
    # With nothing finished, a folder is written only to take the place of another config's.
    if holes and (holes < len(rules.plan.cells) or rules.run_folder.exists()):
        write_run(rules, allow_holes=True)
        notice(
            f"{holes} of {len(rules.plan.cells)} cells did not finish. The rest are in {rules.run_folder}."
        )


def write_files(plan: Plan, results: Results, folder: Path) -> None:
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
        {"kind": cell.kind, **cell.labels, "split": cell.split, "folder": cell.folder and str(cell.folder)}
        for cell in results.cells
    ]
    names = dict.fromkeys(name for row in index for name in row)
    write_csv(pa.table({name: [row.get(name) for row in index] for name in names}), folder / "cells.csv")

    tables = paper_tables(results)
    write_text("\n".join(terminal(table) for table in tables if table.name.endswith("overall")), SUMMARY)
    report = report_of(results)
    for table in (*tables, *report.tables):
        write_data(table.arrow(), table.name)
        write_text(markdown(table), f"{table.name}.md")
        write_text(latex(table), f"{table.name}.tex")
    if comparisons := comparison_rows(report.leaderboards):
        write_data(pa.Table.from_pylist(comparisons), "comparisons")
    for figure in report.figures:
        figure.save(folder)
    write_text(page(report), "report.html")


def _replace_files(draft: Path, folder: Path) -> list[Path]:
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
    return names
