"""What a task declares. An instance holds the keys that one sweep gives it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from pydantic import NonNegativeInt

from analogon.report.results import Reported
from analogon.settings import about
from analogon.stages.data import OfSplit
from analogon.tasks.planner import Planner


@dataclass(frozen=True)
class Cell:
    """A scored stage, and what the tables call it."""

    task: type[Task]
    labels: Mapping[str, Any]
    stage: OfSplit


class Task(Reported):
    command: ClassVar[str]
    sweep_only: ClassVar[tuple[str, ...]] = ()  # the keys that its command does not take
    alone: ClassVar[dict[str, Any]] = {}  # the keys that keep other tasks out of its command
    datasets: list[str] = about(..., "A named set, or a file or folder", min_length=1)
    split: Literal["train", "validation", "test", "all"] | None = about(
        None, "The relations that are asked. By default test, if the set has splits"
    )
    seeds: list[NonNegativeInt] = about([0], "Seeds training and sampling", min_length=1)

    def cells(self, planner: Planner, dataset: str) -> Iterator[Cell]:
        raise NotImplementedError


def options_label(**chosen: Any) -> str:
    """What sets a cell apart from one with the same models."""
    return ", ".join(f"{name}={value}" for name, value in chosen.items() if value is not None)
