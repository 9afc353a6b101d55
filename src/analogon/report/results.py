"""What a run found, as the tables and the report take it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa

from analogon.data.analogies import AnalogySet

KINDS = ("retrieval", "pcs", "generation")


@dataclass(frozen=True)
class Upstream:
    """A finished artefact that a cell was made from."""

    stage: str
    folder: Path
    settings: Mapping[str, Any]
    facts: Mapping[str, Any]


@dataclass(frozen=True)
class Like:
    """What a cell was scored on. Two scores are ranked together only if this is the same."""

    digest: str = ""  # of which questions count, the real candidates, and the rule for case
    counted: int = 0
    asked: int = 0
    pool: int = 0
    case: str = ""


@dataclass(frozen=True)
class CellFiles:
    kind: str  # one of KINDS
    labels: Mapping[str, Any]
    split: str  # empty where the set could not be read and the config names none
    analogies: AnalogySet | None  # of that split; None where the set could not be read
    folder: Path | None  # with rows.parquet and analogies.parquet; None where the cell did not finish
    signature: Mapping[str, Any] = field(default_factory=dict)
    upstream: tuple[Upstream, ...] = ()  # inputs first
    stopped_at: str | None = None  # the name in the store of the first artefact that it lacks
    parameters: int | None = None  # of a generator whose weights are on this machine
    like: Like = Like()


@dataclass(frozen=True)
class Results:
    name: str
    retrieval: pa.Table  # each of the three has no columns if no such cell finished
    pcs: pa.Table
    generation: pa.Table
    cells: tuple[CellFiles, ...] = ()

    def missing(self, kind: str | None = None) -> list[CellFiles]:
        return [cell for cell in self.cells if cell.folder is None and kind in (None, cell.kind)]
