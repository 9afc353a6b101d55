"""What a run found, as the tables and the report take it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from analogon.data.analogies import AnalogySet
from analogon.evaluation.metrics import Measured


class Reported(Measured):
    """What the report asks of a task."""

    name: ClassVar[str]  # of its files
    heading: ClassVar[str]
    systems: ClassVar[tuple[str, ...]]  # the keys of a sweep that list what is scored
    ranked_by: ClassVar[tuple[str, str]]  # its score, and that which breaks a tie
    unit: ClassVar[str] = "analogies"  # what `n` counts
    baseline: ClassVar[str] = ""  # the system that ignores a and b. A task with none has no leaderboard
    answer_columns: ClassVar[tuple[str, ...]] = ()  # of analogies.parquet, for the example browser
    is_sampled: ClassVar[bool] = False  # it may ask a sample, in which relations count equally

    @classmethod
    def scores(cls) -> dict[str, str]:
        """The headings of the metrics that have one."""
        return {each.name: each.heading for each in cls.metrics if each.heading}

    @classmethod
    def tables(cls, rows: Sequence[dict[str, Any]]) -> Iterator[Any]:
        raise NotImplementedError

    @classmethod
    def figures(cls, board: Any, ranked: Sequence[Any], boards: Sequence[Any]) -> list[Any]:
        """For one of its boards, with that board's leaderboards, among all the boards of the run."""
        raise NotImplementedError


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
    pool_digest: str = ""  # of the real candidates and the rule for case alone


@dataclass(frozen=True)
class CellFiles:
    task: type[Reported]
    labels: Mapping[str, Any]
    split: str  # empty where the set could not be read and the config names none
    analogies: AnalogySet | None  # of that split; None where the set could not be read
    folder: Path | None  # in the store, or the run's own; None where the cell did not finish
    signature: Mapping[str, Any] = field(default_factory=dict)
    upstream: tuple[Upstream, ...] = ()  # inputs first
    stopped_at: str | None = None  # the name in the store of the first artefact that it lacks
    parameters: int | None = None  # of a generator whose weights are on this machine
    like: Like = Like()
    answers: Path | None = None  # the result of each analogy, if its task has one
    file: str | None = None  # their copy, within the run's folder


@dataclass(frozen=True)
class Results:
    name: str
    rows: Mapping[type[Reported], Any]  # an Arrow table, with no columns if no cell of its task finished
    cells: tuple[CellFiles, ...] = ()

    def missing(self, task: type[Reported] | None = None) -> list[CellFiles]:
        return [cell for cell in self.cells if cell.folder is None and task in (None, cell.task)]
