"""What a run found, as the tables and the report take it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa


@dataclass(frozen=True)
class CellFiles:
    kind: str  # retrieval, pcs or generation
    labels: Mapping[str, Any]
    split: str | None  # as the config has it; None is the set's default
    folder: Path | None  # with rows.parquet and analogies.parquet; None where the cell did not finish
    data: Path | None  # for `AnalogySet.load`
    upstream: Mapping[str, Path]  # the finished artefacts that it was made from, by name in the store


@dataclass(frozen=True)
class Results:
    name: str
    retrieval: pa.Table  # each of the three has no columns if no such cell finished
    pcs: pa.Table
    generation: pa.Table
    cells: tuple[CellFiles, ...] = ()

    def missing(self, kind: str | None = None) -> list[CellFiles]:
        return [cell for cell in self.cells if cell.folder is None and kind in (None, cell.kind)]
