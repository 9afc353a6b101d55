"""The most that Analogon reads. Anything larger is refused before work on it starts."""

from pathlib import Path

from analogon.errors import AnalogonError

FILE_BYTES = 1 << 30
ROWS = 2_000_000  # a table
CHARACTERS = 20_000  # a text
PAIRS = 3_000  # a relation given as pairs, which asks every ordered choice of two
ANALOGIES = 20_000_000  # a set


def check_rows(path: Path, count: int) -> None:
    if count > ROWS:
        raise AnalogonError(f"{path} has {count:,} rows, and the limit is {ROWS:,}. Keep fewer.")


def too_long(where: str, text: str) -> AnalogonError:
    return AnalogonError(
        f"{where}: a text has {len(text):,} characters, and the limit is {CHARACTERS:,}. Shorten it, or look "
        "for a missing line break or closing quote."
    )
