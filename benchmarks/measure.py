"""What a benchmark returns, and how it is timed."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Result:
    work: str
    seconds: float
    peer: str  # the peer, or the limit that stands in for one
    peer_seconds: float
    target: float | None = None  # the least acceptable peer_seconds / seconds
    note: str = ""

    @property
    def ratio(self) -> float:
        return self.peer_seconds / self.seconds


def timed(work: Callable[[], T], repeats: int = 1) -> tuple[float, T]:
    """The shortest of `repeats` wall times, and the last result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result
