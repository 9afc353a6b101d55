"""From a config to the stages that it needs. Planning loads no model."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

lazy import pyarrow as pa
lazy import pyarrow.parquet as pq

from analogon.config.schema import Config
from analogon.digests import digest, fingerprint
from analogon.errors import AnalogonError
from analogon.store.stage import Stage, code_version, with_upstream
from analogon.store.store import Store
from analogon.store.stored import Stored
from analogon.sweep.paths import Paths
from analogon.tasks.planner import Planner
from analogon.tasks.task import Cell

STARTED = "started"  # within the results folder: what each unfinished run needs


@dataclass(frozen=True)
class Plan:
    config: Config
    cells: tuple[Cell, ...]

    @cached_property
    def stages(self) -> dict[str, Stage]:
        """All that the cells need, by name, inputs first."""
        return {stage.name: stage for stage in with_upstream(cell.stage for cell in self.cells)}

    @cached_property
    def store(self) -> Store:
        return Store(Path(self.config.results).expanduser())

    @property
    def folder(self) -> Path:
        return self.store.results / "runs" / self.config.name

    @cached_property
    def marker(self) -> Path:
        """Names what the run's folder was made from, so that another config under the same name replaces it."""
        cells = [(dict(cell.labels), cell.stage.key) for cell in self.cells]
        made_from = [self.config.model_dump(mode="json"), cells, code_version("analogon.sweep.runs")]
        return self.folder / f".made-from-{fingerprint(made_from)}"

    @cached_property
    def paths(self) -> Paths:
        return Paths.of(self.config.resolved())

    @cached_property
    def needs(self) -> list[str]:
        """The names of its stages, and of the artefacts that the config names by their paths."""
        files = {path for stage in self.stages.values() for path, _ in stage.recipe["files"].values()}
        return [*self.stages, *sorted(filter(None, (name_within(self.store, Path(path)) for path in files)))]

    @property
    def _claim(self) -> Path:
        return self.store.results / STARTED / self.config.name / f"{fingerprint(self.needs)}.txt"

    def claim(self) -> None:
        """Keep `store clean` from all that the run needs, until its folder is written in full."""
        try:
            self._claim.parent.mkdir(parents=True, exist_ok=True)
            self._claim.write_text("\n".join(self.needs))
        except OSError as error:
            raise AnalogonError(f"Cannot write {self._claim}: {error.strerror}.") from error

    def release(self) -> None:
        """Withdraw its claim, and those of the earlier attempts under its name."""
        with suppress(OSError):
            started = self._claim.stat().st_mtime
            for claim in list(self._claim.parent.iterdir()):
                if claim.stat().st_mtime <= started:
                    claim.unlink()
            self._claim.parent.rmdir()

    def mark(self, files: list[Path]) -> None:
        self.marker.write_text(json.dumps({str(name): digest(self.folder / name) for name in files}))

    def is_as_written(self) -> bool:
        with suppress(OSError, ValueError, AnalogonError):
            written = json.loads(self.marker.read_text())
            return all(digest(self.folder / name) == state for name, state in written.items())
        return False


def plan(config: Config) -> Plan:
    planner = Planner(config)
    cells = {
        (*cell.labels.values(), cell.stage.key): cell
        for sweep in config.sweeps
        for dataset in sweep.datasets
        for task in sweep.tasks
        for cell in task.cells(planner, dataset)
    }
    return Plan(config, tuple(cells.values()))


def name_within(store: Store, path: Path) -> str | None:
    """The artefact that holds a file, if one does."""
    path, folder = path.resolve(), store.folder.resolve()
    return "/".join(path.relative_to(folder).parts[:2]) if path.is_relative_to(folder) else None


def labels_of(cell: Cell, stored: Stored) -> dict[str, Any]:
    """Some are known only once the model has been loaded."""
    return {**cell.labels, **stored.facts.get("labels", {})}


def labelled_rows(finished: Iterable[tuple[Cell, Stored]], file: str = "rows.parquet") -> pa.Table:
    tables = []
    for cell, stored in finished:
        rows = pq.ParquetFile(stored.path / file).read()
        first = {name: pa.repeat(value, len(rows)) for name, value in labels_of(cell, stored).items()}
        own = rows["notes"].to_pylist() if "notes" in rows.column_names else [""] * len(rows)
        notes = {each: "\n".join(filter(None, [each, *stored.notes])) for each in set(own)}
        last = {"notes": pa.array(map(notes.get, own), pa.string())}
        last["signature"] = pa.repeat(stored.signature, len(rows))
        tables.append(pa.table(first | dict(zip(rows.column_names, rows.columns, strict=True)) | last))
    return pa.concat_tables(tables, promote_options="permissive") if tables else pa.table({})
