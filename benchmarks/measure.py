"""What a benchmark returns, and how it is timed."""

import math
import multiprocessing
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Result:
    work: str
    seconds: float
    peer: str  # the peer, or the limit that stands in for one
    peer_seconds: float
    target: float | None = None  # the least acceptable peer_seconds / seconds
    note: str = ""
    is_time: bool = True  # else both are counts

    @property
    def ratio(self) -> float:
        return self.peer_seconds / self.seconds if self.seconds else math.inf


def timed[T](work: Callable[[], T], repeats: int = 1) -> tuple[float, T]:
    """The shortest of `repeats` wall times, and the last result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def command(folder: Path, *arguments: str | Path) -> str:
    """What `analogon ...` prints, when it works in `folder` and keeps its results there."""
    environment = os.environ | {"ANALOGON_RESULTS": str(folder / "results")}
    words = [sys.executable, "-m", "analogon", *arguments]
    done = subprocess.run(words, cwd=folder, env=environment, text=True, capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def in_own_process[T](work: Callable[[], T]) -> tuple[T, int]:
    """The result of `work` in a fresh interpreter, and that process's peak resident memory in bytes."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_with_peak, work).result()


def _with_peak[T](work: Callable[[], T]) -> tuple[T, int]:
    result = work()
    # Unlike getrusage, this does not inherit the parent's peak.
    return result, 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
