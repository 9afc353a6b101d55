"""Reading answers that were made elsewhere, and finding the analogy that each one answers."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from analogon.data.analogies import AnalogySet, Relation
from analogon.data.sample import spell_out
from analogon.data.tables import Table, read_columns
from analogon.data.text import read_text
from analogon.data.words import nfc
from analogon.errors import AnalogonError
from analogon.notes import note

_ANSWERS = ("answer", "prediction")
_NAMING = ("relation", "a", "b", "c", "d")

type Key = tuple[str | None, ...]  # a row's cells under _NAMING, in NFC; None for a column that it lacks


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


def _keys(table: Table) -> list[Key]:
    columns = [map(nfc, table.columns[n]) if n in table.columns else [None] * len(table) for n in _NAMING]
    return list(zip(*columns, strict=True))


def _fits(key: Key, *texts: str) -> bool:
    return all(given is None or given == nfc(text) for given, text in zip(key, texts, strict=True))


def _by_number(table: Table, analogies: AnalogySet, split: str) -> dict[int, int]:
    cells = table.columns["analogy"]
    numbers = [int(cell) if re.fullmatch(r"\d{1,12}", cell) else -1 for cell in cells]
    valid = sorted({number for number in numbers if 0 <= number < len(analogies)})
    known = dict(zip(valid, spell_out(analogies, np.array(valid, np.int64)), strict=True))
    rows: dict[int, int] = {}
    for row, (cell, number, key) in enumerate(zip(cells, numbers, _keys(table), strict=True)):
        if (q := known.get(number)) is None or not _fits(key, q.relation, q.a, q.b, q.c, q.accepted[0]):
            raise AnalogonError(
                f"{table.where(row)}: this is not analogy '{cell[:20]}' of split '{split}'. Its numbers "
                f"run from 0 to {len(analogies) - 1}. Check --split, or remove the column 'analogy'."
            )
        if rows.setdefault(number, row) != row:
            raise AnalogonError(f"{table.where(row)}: analogy {cell} is answered twice. Keep one answer.")
    return rows


def _finder(analogies: AnalogySet) -> Callable[[Key], Iterator[tuple[Relation, int]]]:
    """What finds a row's analogies, each as a number within its relation. It lists pairs, which are far fewer."""
    texts = list(map(nfc, analogies.texts))
    examples: dict[Key, list[tuple[Relation, int]]] = defaultdict(list)
    questions: dict[tuple[Relation, str | None], list[tuple[int, str]]] = defaultdict(list)
    for relation in analogies.relations:
        for pair, (first, second) in enumerate(relation.pairs.tolist()):
            examples[texts[first], texts[second]].append((relation, pair))
            questions[relation, texts[first]].append((pair, texts[second]))

    def find(key: Key) -> Iterator[tuple[Relation, int]]:
        name, a, b, c, d = key
        for relation, example in examples.get((a, b), ()):
            for question, second in questions.get((relation, c), ()):
                if name in (None, nfc(relation.name)) and d in (None, second):
                    yield from ((relation, number) for number in relation.numbers_of(example, question))

    return find


def _by_text(table: Table, whole: AnalogySet, split: str) -> dict[int, int]:
    analogies, find = whole.select(split), _finder(whole)
    starts = dict(zip(analogies.relations, analogies.starts[:-1].tolist(), strict=True))
    numbers: dict[Key, list[int]] = {}
    found = defaultdict(list)
    for row, key in enumerate(_keys(table)):
        if key not in numbers:
            if not (anywhere := list(find(key))):
                raise AnalogonError(f"{table.where(row)}: the set has no such analogy. Copy it exactly.")
            numbers[key] = sorted(starts[relation] + n for relation, n in anywhere if relation in starts)
        if numbers[key]:
            found[key].append(row)
            if len(found[key]) > len(numbers[key]):
                raise AnalogonError(f"{table.where(row)}: this analogy is answered twice. Keep one answer.")
    if not found:
        raise AnalogonError(f"{table.where(0)}: no row is in the split '{split}'. Check --split.")
    if others := len(table) - sum(map(len, found.values())):
        note(f"{others:,} answers belong to other splits than '{split}', and are not scored.")
    # A set may ask one question twice. Its rows are taken in order, and a single row answers both.
    return {n: rows[min(i, len(rows) - 1)] for key, rows in found.items() for i, n in enumerate(numbers[key])}
