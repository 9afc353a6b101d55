"""Reading answers that were made elsewhere, and finding the analogy that each one answers."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from analogon.data.analogies import AnalogySet
from analogon.data.sample import spell_out
from analogon.data.tables import Table, read_columns
from analogon.data.text import read_text
from analogon.errors import AnalogonError
from analogon.progress import notice

_ANSWERS = ("answer", "prediction")
_NAMING = ("relation", "a", "b", "c", "d")


def read_predictions(path: Path, whole: AnalogySet, split: str | None) -> dict[int, str]:
    """The answers by analogy number. Rows are matched by `analogy`, by a, b and c, or by their order."""
    split = whole.resolve_split(split)
    analogies = whole.select(split)
    if path.suffix.lower() in ("", ".txt"):
        return _in_order(path, read_text(path).removesuffix("\n").split("\n"), analogies, split)
    table, answers = _read_table(path)
    if "analogy" in table.columns:
        return {number: answers[row] for number, row in _by_number(table, analogies, split).items()}
    if {"a", "b", "c"} <= table.columns.keys():
        return {number: answers[row] for number, row in _by_text(table, whole, split).items()}
    return _in_order(path, answers, analogies, split)


def _read_table(path: Path) -> tuple[Table, list[str]]:
    table = read_columns(path, _ANSWERS, ["analogy", *_NAMING], either=True)
    names = [name for name in _ANSWERS if name in table.columns]
    if len(names) != 1:
        raise AnalogonError(f"{path} has both of the columns 'answer' and 'prediction'. Keep one.")
    return table, table.columns[names[0]]


def _in_order(path: Path, answers: list[str], analogies: AnalogySet, split: str) -> dict[int, str]:
    if len(answers) != len(analogies):
        raise AnalogonError(
            f"{path} has {len(answers):,} answers, but the split '{split}' has {len(analogies):,} analogies. "
            "Check --split, or give a table with the columns a, b, c and answer."
        )
    return dict(enumerate(answers))


def _keys(table: Table, analogies: AnalogySet) -> tuple[list[tuple[str, ...]], list[tuple[str, ...]]]:
    """The rows and the analogies, each as its texts in those naming columns that the table has."""
    names = [name for name in _NAMING if name in table.columns]
    spelled = spell_out(analogies, np.arange(len(analogies)))
    return (
        [tuple(table.columns[name][row] for name in names) for row in range(len(table))],
        [tuple(q.accepted[0] if name == "d" else getattr(q, name) for name in names) for q in spelled],
    )


def _by_number(table: Table, analogies: AnalogySet, split: str) -> dict[int, int]:
    given, known = _keys(table, analogies)
    rows: dict[int, int] = {}
    for row, cell in enumerate(table.columns["analogy"]):
        if not re.fullmatch(r"\d{1,12}", cell) or int(cell) >= len(known) or given[row] != known[int(cell)]:
            raise AnalogonError(
                f"{table.where(row)}: this is not analogy '{cell[:20]}' of split '{split}'. Its numbers "
                f"run from 0 to {len(known) - 1}. Check --split, or remove the column 'analogy'."
            )
        if rows.setdefault(int(cell), row) != row:
            raise AnalogonError(f"{table.where(row)}: analogy {cell} is answered twice. Keep one answer.")
    return rows


def _by_text(table: Table, whole: AnalogySet, split: str) -> dict[int, int]:
    given, known = _keys(table, whole.select(split))
    anywhere = set(_keys(table, whole)[1])
    numbers, found = defaultdict(list), defaultdict(list)
    for number, key in enumerate(known):
        numbers[key].append(number)
    for row, key in enumerate(given):
        if key not in anywhere:
            raise AnalogonError(f"{table.where(row)}: the set has no such analogy. Copy its texts exactly.")
        if key in numbers:
            found[key].append(row)
            if len(found[key]) > len(numbers[key]):
                raise AnalogonError(f"{table.where(row)}: this analogy is answered twice. Keep one answer.")
    if not found:
        raise AnalogonError(f"{table.where(0)}: no row is in the split '{split}'. Check --split.")
    if others := len(given) - sum(map(len, found.values())):
        notice(f"{others:,} answers belong to other splits than '{split}', and are not scored.")
    # A set may ask one question twice. Its rows are taken in order, and a single row answers both.
    return {n: rows[min(i, len(rows) - 1)] for key, rows in found.items() for i, n in enumerate(numbers[key])}
