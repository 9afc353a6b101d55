"""A run's folder: the resolved config, the tables and the report, written from whatever has finished."""

import re
import shutil
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import yaml

from analogon.data.analogies import AnalogySet
from analogon.errors import AnalogonError
from analogon.models import hub
from analogon.progress import notice
from analogon.report.contents import report_of
from analogon.report.formats import latex, markdown, terminal, write_csv
from analogon.report.leaderboards import comparison_rows
from analogon.report.page import page
from analogon.report.results import CellFiles, Like, Results, Upstream
from analogon.report.tables import paper_tables
from analogon.store.stage import Stage, with_upstream
from analogon.store.store import Store
from analogon.sweep.folder import answers_name, write_cells
from analogon.sweep.paths import CUT, Paths
from analogon.sweep.plan import Plan, labelled_rows, labels_of
from analogon.tasks.registry import TASKS
from analogon.tasks.task import Cell

SUMMARY = "summary.txt"
CONFIGS = "configs"  # within the results folder: those whose paths a run's folder cuts

_ANSWERS = "analogies.parquet"


def collect(plan: Plan) -> Results:
    found = {name: stored for name, stage in plan.stages.items() if (stored := plan.store.find(stage))}
    finished = [(cell, found[cell.stage.name]) for cell in plan.cells if cell.stage.name in found]
    rows: dict = {task: labelled_rows(each for each in finished if each[0].task is task) for task in TASKS}
    rows = {task: _shown(table, plan.paths) for task, table in rows.items()}
    hide, taken = plan.paths.hide, set[str]()
    upstream = {n: Upstream(plan.stages[n].folder, s.path, s.settings, s.facts) for n, s in found.items()}
    load = cache(lambda name: AnalogySet.load(found[name].path))

    def files(cell: Cell) -> CellFiles:
        needed, data, split = list(with_upstream([cell.stage])), cell.stage.data.name, cell.stage.split
        analogies = None
        if data in found:
            with suppress(AnalogonError):  # a split that the set lacks is why its cell is a hole
                split, analogies = load(data).resolve_split(split), load(data).select(split)
        if not (stored := found.get(cell.stage.name)):
            stopped_at = next(each.name for each in needed if each.name not in found)
            return CellFiles(
                cell.task, hide(cell.labels), split or "", analogies, None, stopped_at=stopped_at
            )
        labels, signature = hide(labels_of(cell, stored)), hide(stored.manifest["signature"])
        known = cell.task, labels, split or "", analogies, stored.path, signature
        made_from = tuple(upstream[each.name] for each in needed[:-1] if each.name in found)
        size = _parameters(cell.stage.inputs.get("shard0"), plan.store)
        like = Like(**stored.facts.get("like", {}))
        answers = stored.path / _ANSWERS if _ANSWERS in stored.manifest["sizes"] else None
        file = answers_name(cell.task.name, labels, taken) if answers else None
        return CellFiles(*known, made_from, parameters=size, like=like, answers=answers, file=file)

    return Results(plan.config.name, rows, tuple(map(files, plan.cells)))


def _shown(rows: pa.Table, paths: Paths) -> pa.Table:
    """Without the maker's paths. A library's own error, which a `note` quotes in brackets, may hold others."""
    for at, name in enumerate(rows.column_names):
        if pa.types.is_string(rows[name].type) and name != "group":
            texts = pc.unique(rows[name])
            shown = paths.hide(texts.to_pylist())
            if name == "note":
                shown = [text and re.sub(r"(?s) \(.*\)(?=\.)", "", text) for text in shown]
            rows = rows.set_column(at, name, pa.array(shown, texts.type).take(pc.index_in(rows[name], texts)))
    return rows


def _parameters(generate: Stage | None, store: Store) -> int | None:
    """The size of a generator, from the headers of its weights. It never fetches them."""
    weights = generate.models[0].weights if generate else None
    if isinstance(weights, Stage):
        if not (stored := store.find(weights)):
            return None
        commit = stored.facts.get("commit")
        folder = hub.cached_folder(stored.settings["model"], commit) if commit else stored.path / "model"
    else:
        folder = weights.path if weights else None
    return (hub.count_parameters(folder) if folder else 0) or None


def write_run(plan: Plan, allow_holes: bool = False) -> Results:
    """Write the run's folder. Files that the user put there stay."""
    results, folder = collect(plan), plan.folder
    if results.missing() and not allow_holes:
        raise AnalogonError("Inputs changed while the run was going, or results were deleted. Run again.")
    draft = folder / f".draft-{uuid.uuid4().hex}"
    try:
        draft.mkdir(parents=True)
        write_files(plan, results, draft)
        written = _replace_files(draft, folder)
        if not results.missing():
            plan.mark(written)
            plan.release()
    except OSError as error:
        raise AnalogonError(f"Cannot write {folder}: {error}. Put that right and run again.") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return results


def write_partial_run(plan: Plan) -> None:
    """After a failure, write the tables of what did finish, with the holes marked."""
    holes = sum(not plan.store.find(cell.stage) for cell in plan.cells)
    # With nothing finished, a folder is written only to take the place of another config's.
    if holes and (holes < len(plan.cells) or plan.folder.exists()):
        write_run(plan, allow_holes=True)
        notice(f"{holes} of {len(plan.cells)} cells did not finish. The rest are in {plan.folder}.")


def write_files(plan: Plan, results: Results, folder: Path) -> None:
    def write_data(table: pa.Table, name: str) -> None:
        write_csv(table, folder / f"{name}.csv")
        pq.write_table(table, folder / f"{name}.parquet")

    def write_text(text: str, name: str) -> None:
        (folder / name).write_text(text, encoding="utf-8")

    _write_config(plan, folder)
    for task, rows in results.rows.items():
        if rows.num_rows:
            write_data(rows, task.name)
    write_cells(plan, results, folder)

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


def _write_config(plan: Plan, folder: Path) -> None:
    def dump(config: dict) -> str:
        return yaml.safe_dump(config, sort_keys=False, allow_unicode=True)

    config, name, remark = plan.config.resolved(), f"{CONFIGS}/{plan.config.name}.yaml", ""
    if plan.paths.any_is_cut:
        remark = f"# A path that begins with {CUT} is cut short. The maker's results folder has all of it, in {name}.\n"
        (plan.store.results / CONFIGS).mkdir(exist_ok=True)
        (plan.store.results / name).write_text(dump(config), encoding="utf-8")
    (folder / "config.yaml").write_text(remark + dump(plan.paths.hide(config)), encoding="utf-8")


def _replace_files(draft: Path, folder: Path) -> list[Path]:
    """Move the new files in, and delete those of an earlier run that this one does not have."""
    listing = folder / ".files"
    earlier = listing.read_text().splitlines() if listing.exists() else []
    for stale in [*folder.glob(".made-from-*"), *(folder / name for name in earlier)]:
        stale.unlink(missing_ok=True)
    for emptied in {(folder / name).parent for name in earlier} - {folder}:
        with suppress(OSError):
            emptied.rmdir()
    names = [path.relative_to(draft) for path in draft.rglob("*") if path.is_file()]
    listing.write_text("\n".join(map(str, names)))
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).replace(folder / name)
    return names
