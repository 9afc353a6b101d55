"""The commands that should answer at once."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import Result, command, timed

RETRIEVE = ("retrieve", "sats", "--encoder", "sentence-transformers/all-MiniLM-L6-v2")


def run() -> list[Result]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        command(folder, *RETRIEVE)
        again, _ = timed(lambda: command(folder, *RETRIEVE), repeats=3)
        helping, _ = timed(lambda: command(folder, "--help"), repeats=3)
    return [
        Result("`retrieve` on SATS with stored results", again, "limit", 3, 1),
        Result("`--help`", helping, "limit", 0.5, 1),
    ]
