"""Users' analogies: from the tables of a file or folder to an analogy set."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from unicodedata import normalize

from analogon.data import limits
from analogon.data.alternatives import alternatives
from analogon.data.analogies import SPLITS, AnalogySet, Pair, SetBuilder
from analogon.data.columns import Columns, checked_choice
from analogon.data.comments import doubt_comments
from analogon.data.folders import LISTING, SPLIT_NAMES, DataFile, data_files
from analogon.data.labels import check_names, only_analogies
from analogon.data.tables import Table, read_tables
from analogon.data.text import read_lines
from analogon.data.words import is_word
from analogon.errors import AnalogonError
from analogon.notes import note

__all__ = ["read_files", "read_lines", "read_set"]

_OPTIONAL = ("c", "d", "relation", "category", "split", "section")
_COLUMNS = Columns(("a", "b"), _OPTIONAL, {2: (*"ab",), 4: (*"abcd",)}, lists=("b", "d"), of_set=True)


@dataclass(frozen=True)
class _Group:
    """The rows of one relation."""

    name: str
    category: str
    split: str
    table: Table
    rows: list[int]

    @property
    def where(self) -> str:
        return self.table.where(self.rows[0])

    @property
    def terms(self) -> str:
        columns = self.table.columns
        return "abcd" if any(term in columns and columns[term][self.rows[0]] for term in "cd") else "ab"

    def __len__(self) -> int:
        return len(self.rows) * (len(self.rows) - 1 if self.terms == "ab" else 1)


def read_set(path: Path, columns: Mapping[str, str] | None = None) -> AnalogySet:
    """The analogies in a file or a folder of files, with their texts in NFC.

    `columns` gives the column of a role such as `a`: its name in the header, or its position from 1.
    """
    return read_files(data_files(path) if path.is_dir() else [DataFile(path)], columns)


def read_files(
    files: Iterable[DataFile], columns: Mapping[str, str] | None = None, as_published: bool = False
) -> AnalogySet:
    """`as_published` leaves texts in the Unicode form that they have."""
    wanted = replace(_COLUMNS, chosen=checked_choice(columns or {}))
    tables: list[tuple[DataFile, Table]] = []
    groups: list[_Group] = []
    analogies = 0
    for file in files:
        for whole in read_tables(file.path, wanted):
            tables.append((file, table := only_analogies(whole, wanted)))
            doubt_comments(table, wanted.vouched)
            if not as_published:
                _in_nfc(table)
            for group in _groups(table, file):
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
    if any(group.split for group in groups) and (bare := [group for group in groups if not group.split]):
        raise AnalogonError(
            f"{bare[0].where}: this row has no split, but others do. Give every relation one, in a 'split' "
            f"column or in the folder's {LISTING}."
        )
    are_words = _has_slashes(tables) and _are_words(tables)
    builder = SetBuilder()
    for group, name in zip(groups, _distinct_names(groups), strict=True):
        pairs = _pairs(group, "a", "b", are_words)
        if group.terms == "ab":
            builder.add_pairs(name, pairs, group.category, group.split)
        else:
            questions = zip(pairs, _pairs(group, "c", "d", are_words), strict=True)
            builder.add_questions(name, questions, group.category, group.split)
    _take_notes(tables)
    return builder.build()


def _has_slashes(tables: list[tuple[DataFile, Table]]) -> bool:
    return any("/" in text for _, table in tables for term in "bd" for text in table.columns.get(term, ()))


def _are_words(tables: list[tuple[DataFile, Table]]) -> bool:
    firsts = Counter(text for _, table in tables for text in table.columns["a"])
    return 2 * sum(count for text, count in firsts.items() if is_word(text)) > firsts.total()


def _groups(table: Table, file: DataFile) -> list[_Group]:
    def labels(column: str, default: str) -> list[str]:
        # An accent has two spellings in Unicode, which would otherwise cut a relation in two.
        return [normalize("NFC", text or default) for text in table.columns.get(column, [""] * len(table))]

    if ("c" in table.columns) != ("d" in table.columns):
        raise AnalogonError(f"{file.path} has only one of the columns 'c' and 'd'. Give both, or neither.")
    source = next((c for c in ("relation", "section", "category") if any(table.columns.get(c, ()))), "")
    if source == "relation" and "" in table.columns[source]:
        raise AnalogonError(
            f"{table.where(table.columns[source].index(''))}: 'relation' is empty here, but not in other "
            "rows. Fill it in on every row."
        )
    names = labels(source, table.sheet or file.relation or file.path.stem)
    groups: dict[tuple[str, str], _Group] = {}
    rows = zip(names, labels("category", file.category), labels("split", file.split), strict=True)
    for row, (name, category, split) in enumerate(rows):
        if split and split.lower() not in SPLIT_NAMES:
            raise AnalogonError(f"{table.where(row)}: unknown split '{split}'. Use {', '.join(SPLITS)}.")
        split, category = SPLIT_NAMES.get(split.lower(), ""), category.lower()
        if (group := groups.get((name, split))) is None:
            group = groups[name, split] = _Group(name, category, split, table, [])
        if category != group.category:
            raise AnalogonError(
                f"{table.where(row)}: the relation '{name}' has the category '{category}' here, but "
                f"'{group.category}' above. Give it one category."
            )
        group.rows.append(row)
    return list(groups.values())


def _check_group(group: _Group) -> None:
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


def _distinct_names(groups: list[_Group]) -> list[str]:
    """Relations that share a name are told apart by their split, or else their category."""
    names = [group.name for group in groups]
    for labels in ([group.split for group in groups], [group.category for group in groups]):
        kinds = Counter(name for name, _ in set(zip(names, labels, strict=True)))
        pairs = zip(names, labels, strict=True)
        names = [f"{name} ({label})" if kinds[name] > 1 and label else name for name, label in pairs]
    first: dict[str, _Group] = {}
    for name, group in zip(names, groups, strict=True):
        if (other := first.setdefault(name, group)) is not group:
            raise AnalogonError(f"{group.where}: the relation '{name}' is also in {other.where}. Rename one.")
    return names


def _pairs(group: _Group, first: str, second: str, are_words: bool) -> Iterator[Pair]:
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


def _take_notes(tables: list[tuple[DataFile, Table]]) -> None:
    """One note for each kind of remark, however many files have it."""
    kinds: dict[str, dict[Path, str]] = {}
    for file, table in tables:
        for kind, remark in table.remarks.items():
            kinds.setdefault(kind, {}).setdefault(file.path, remark)
    for remarks in kinds.values():
        first, *others = remarks
        names = ", ".join(path.name for path in others[:3]) + (", …" if others[3:] else "")
        more = f" Likewise in {len(others):,} more file(s): {names}" if others else ""
        note(f"{first.name}: {remarks[first]}{more}")
