"""Progress and notices, on standard error."""

import sys
from typing import Any

lazy from tqdm import tqdm

from analogon.errors import printable


def progress(description: str, total: int | None, unit: str = "it", initial: int = 0) -> Any:
    """A tqdm bar that shows only on long work, and seldom where standard error is a log."""
    wait = 1 if sys.stderr.isatty() else 30
    seldom = {"delay": wait, "mininterval": wait, "miniters": 1, "leave": False}
    return tqdm(desc=printable(description), total=total, unit=unit, initial=initial, **seldom)


def notice(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)
