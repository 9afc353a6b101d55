"""What a task declares of each column of its rows. Every table, listing and page follows from that."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

from analogon.settings import Settings


@dataclass(frozen=True)
class Metric:
    name: str
    heading: str = ""  # without one, it has no column in the report's leaderboards
    measure: Callable[[Any], Any] | None = None  # see the task. Without one, the task's stage gives the value
    better: int = 0  # 1 or -1, to set a score in grey where it is no better than the baseline's
    usual: float | None = None  # it is shown only where some system departs from this


class Measured(Settings):
    metrics: ClassVar[tuple[Metric, ...]]


# The score under the wrong pair, and the score's lead over it, with its interval and its paired test.
CONTROLS = ("wrong_pair", "gap", "gap_low", "gap_high", "gap_p")
CONTROL_METRICS = (
    Metric("wrong_pair", "Wrong pair"),
    *map(Metric, CONTROLS[1:]),
    Metric("blind_ceiling", "Blind ceiling"),
)
