"""Users' analogies: from the tables of a file or folder to an analogy set."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from unicodedata import normalize

from analogon.data import limits
from analogon.data.alternatives import alternatives
from analogon.data.analogies import AnalogySet, Pair, SetBuilder
from analogon.data.columns import Columns, checked_choice
from analogon.data.comments import doubt_comments
from analogon.data.folders import DataFile, data_files
from analogon.data.grids import set_tables
from analogon.data.grouping import Group, check_splits, distinct_names, groups_of, take_notes
from analogon.data.labels import check_names, only_analogies
from analogon.data.tables import Table
from analogon.data.text import read_lines
from analogon.data.words import is_word
from analogon.errors import AnalogonError

__all__ = ["read_files", "read_lines", "read_set"]

_OPTIONAL = ("c", "d", "relation", "category", "split", "section")
_COLUMNS = Columns(("a", "b"), _OPTIONAL, {2: (*"ab",), 4: (*"abcd",)}, lists=("b", "d"), of_set=True)


def read_set(path: Path, columns: Mapping[str, str] | None = None) -> AnalogySet:
    """The analogies in a file or a folder of files, with their texts in NFC.

    `columns` gives the column of a role such as `a`: its name in the header, or its position from 1.
    The role `base` makes the table a grid.
    """
    return read_files(data_files(path) if path.is_dir() else [DataFile(path)], columns)


def read_files(
    files: Iterable[DataFile], columns: Mapping[str, str] | None = None, as_published: bool = False
) -> AnalogySet:
    """`as_published` leaves texts in the Unicode form that they have."""
    wanted = replace(_COLUMNS, chosen=checked_choice(columns or {}))
    tables: list[tuple[DataFile, Table]] = []
    groups: list[Group] = []
    analogies = 0
    for file in files:
        for whole in set_tables(file.path, wanted):
            tables.append((file, table := only_analogies(whole, wanted)))
            doubt_comments(table, wanted.vouched)
            if not as_published:
                _in_nfc(table)
            for group in groups_of(table, file):
                _check_group(group)
                groups.append(group)
                if (analogies := analogies + len(group)) > limits.ANALOGIES:
                    raise AnalogonError(
                        f"{group.where}: with this relation the set passes the limit of {limits.ANALOGIES:,} "
                        "analogies. Keep fewer pairs a relation, or divide the set and run each part."
                    )
    is_file = len(groups) == 1 and groups[0].name == tables[0][0].path.stem
    check_names({group.name: group.table for group in groups}, "relation", wanted, is_file)
    check_names({group.category: group.table for group in groups if group.category}, "category", wanted)
    check_splits(groups)
    are_words = _has_slashes(tables) and _are_words(tables)
    builder = SetBuilder()
    for group, name in zip(groups, distinct_names(groups), strict=True):
        pairs = _pairs(group, "a", "b", are_words)
        if group.terms == "ab":
            builder.add_pairs(name, pairs, group.category, group.split)
        else:
            questions = zip(pairs, _pairs(group, "c", "d", are_words), strict=True)
            builder.add_questions(name, questions, group.category, group.split)
    take_notes(tables)
    return builder.build()


def _has_slashes(tables: list[tuple[DataFile, Table]]) -> bool:
    return any("/" in text for _, table in tables for term in "bd" for text in table.columns.get(term, ()))


def _are_words(tables: list[tuple[DataFile, Table]]) -> bool:
    firsts = Counter(text for _, table in tables for text in table.columns["a"])
    return 2 * sum(count for text, count in firsts.items() if is_word(text)) > firsts.total()


def _check_group(group: Group) -> None:
    table, terms = group.table, group.terms
    for term in (term for term in "abcd" if term in table.columns):
        texts, expected = table.columns[term], term in terms
        for row in group.rows:
            if bool(texts[row]) != expected:
                fault = "is empty. Complete or remove the row"
                if not expected:
                    fault = f"is filled, but '{group.name}' starts with a pair. Give it pairs or quadruples"
                raise AnalogonError(f"{table.where(row)}: '{term}' {fault}.")
    if terms == "ab" and len(group.rows) == 1:
        raise AnalogonError(
            f"{group.where}: this is the only pair of the relation '{group.name}', and an analogy takes two. "
            "Add another, or remove it."
        )
    if terms == "ab" and len(group.rows) > limits.PAIRS:
        raise AnalogonError(
            f"{group.where}: the relation '{group.name}' has {len(group.rows):,} pairs, and the limit is "
            f"{limits.PAIRS:,}, as every two make an analogy. Divide it with a 'relation' column, keep a "
            "sample, or list the analogies to ask in the columns a, b, c and d."
        )


def _pairs(group: Group, first: str, second: str, are_words: bool) -> Iterator[Pair]:
    table = group.table
    for row in group.rows:
        answer = table.columns[second][row]
        answers = table.lists.get((second, row)) or [answer]
        if are_words and "/" in answer and (second, row) not in table.lists:
            answers = alternatives(answer)
            if len(answers) > 1 and any(" " in each for each in answers):
                remark = f"slashes separate accepted answers even beside a phrase, as in {answer[:60]!r}."
                table.remarks.setdefault("slashes", remark)
        yield table.columns[first][row], answers


def _in_nfc(table: Table) -> None:
    for texts in (*table.columns.values(), *table.lists.values()):
        texts[:] = map(partial(normalize, "NFC"), texts)
