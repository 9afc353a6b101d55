"""Users' multiple-choice questions: from the tables of a file or folder to a choice set."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from string import ascii_lowercase
from typing import Any

from analogon.data.answer_keys import right_choices
from analogon.data.choice_columns import ROLES, ChoiceColumns, choice_columns, wanted_columns
from analogon.data.choice_notation import marked_choices, pair_in, premises_in, unmarked, unpacked
from analogon.data.choices import ChoiceSet, Question
from analogon.data.columns import NUMBERING, checked_choice, column_name
from analogon.data.folders import DataFile, data_files
from analogon.data.grouping import Group, check_splits, distinct_names, groups_of, take_notes
from analogon.data.records import Table, text_of
from analogon.data.tables import read_tables
from analogon.data.words import nfc
from analogon.errors import AnalogonError

type Pair = tuple[str, str]
type Spelled = tuple[Pair, list[Pair], int]  # (a, b), the choices, and the number of the right one


def read_choices(path: Path, columns: Mapping[str, str] | None = None) -> ChoiceSet:
    """The questions in a file or a folder of files, with their texts in NFC.

    `columns` gives the name in the header of a role such as `question`, `choices` or `answer`.
    """
    return read_choice_files(data_files(path) if path.is_dir() else [DataFile(path)], columns)


def read_choice_files(
    files: Iterable[DataFile], columns: Mapping[str, str] | None = None, as_published: bool = False
) -> ChoiceSet:
    """`as_published` leaves texts in the Unicode form that they have."""
    chosen = checked_choice(columns or {}, ROLES)
    tables: list[tuple[DataFile, Table]] = []
    groups: list[Group] = []
    spelled: list[list[Spelled]] = []
    for file in files:
        for whole in read_tables(file.path, wanted_columns(chosen)):
            tables.append((file, table := _with_relations(whole)))
            rows = _Rows(table, choice_columns(table, chosen), as_published).questions()
            for group in groups_of(table, file):
                groups.append(group)
                spelled.append([rows[row] for row in group.rows])
    check_splits(groups)
    numbers: dict[str, int] = {}

    def number(pair: Pair) -> tuple[int, int]:
        return numbers.setdefault(pair[0], len(numbers)), numbers.setdefault(pair[1], len(numbers))

    questions = tuple(
        Question(
            number(stem), tuple(map(number, choices)), answer, name, g.category, g.split, g.table.lines[row]
        )
        for g, name, each in zip(groups, distinct_names(groups), spelled, strict=True)
        for row, (stem, choices, answer) in zip(g.rows, each, strict=True)
    )
    take_notes(tables)
    return ChoiceSet(tuple(numbers), questions)


def _with_relations(table: Table) -> Table:
    """RelBERT's `prefix` names the relation. For BATS it is the path of a file in its category's folder."""
    column = next((name for name in ("prefix", "group") if name in table.others), None)
    if column is None or "relation" in table.columns:
        return table
    others = dict(table.others)
    names = [text_of(cell, table, column, row) for row, cell in enumerate(others.pop(column))]
    labels = {"relation": names}
    if all("/" in name and name.endswith(".txt") for name in names):
        paths = list(map(PurePosixPath, names))
        labels = {"relation": [path.stem for path in paths], "category": [path.parent.name for path in paths]}
    return replace(table, columns=labels | table.columns, others=others)


@dataclass(frozen=True)
class _Rows:
    table: Table
    columns: ChoiceColumns
    as_published: bool

    def questions(self) -> list[Spelled]:
        table, key, rows = self.table, self.columns.answer, range(len(self.table))
        premises = list(map(self._premises, rows))
        choices = [self._choices(row, are_pairs=len(premises[row]) == 2) for row in rows]
        answers = [0] * len(table)
        if key:
            given = [self._texts(table.others[key][row], key, row) for row in rows]
            answers = right_choices(table, key, given, choices, self.columns.first)
        questions = []
        for row, ((a, b, *c), each, answer) in enumerate(zip(premises, choices, answers, strict=True)):
            if each.count(each[answer]) > 1:
                raise AnalogonError(f"{table.where(row)}: the right choice is there twice. Remove one.")
            questions.append(((a, b), [((c or texts)[0], texts[-1]) for texts in each], answer))
        if unread := [
            name for name in table.others if name not in self.columns.names and not NUMBERING.fullmatch(name)
        ]:
            table.remarks["columns"] = f"not reading the column(s) {', '.join(unread)[:200]}."
        return questions

    def _texts(self, cell: Any, column: str, row: int) -> list[str]:
        items = cell if isinstance(cell := unpacked(cell), list | tuple) else [cell]
        texts = [text_of(item, self.table, column, row) for item in items]
        return texts if self.as_published else list(map(nfc, texts))

    def _premises(self, row: int) -> list[str]:
        names = self.columns.premises
        given = [text for name in names for text in self._texts(self.table.others[name][row], name, row)]
        texts = premises_in(given[0]) if len(given) == 1 else given
        if len(names) == len(texts) == 3 and not texts[2]:
            texts = texts[:2]
        if len(texts) not in (2, 3) or not all(texts):
            raise AnalogonError(
                f"{self.table.where(row)}: the question {' : '.join(given)[:60]!r} has no pair (a, b), so it is not "
                "a proportional analogy. Write it as 'a : b', 'a : b :: c : ?' or 'a is to b as c is to'."
            )
        return texts

    def _choices(self, row: int, are_pairs: bool) -> list[list[str]]:
        table, columns = self.table, self.columns
        name = columns.listed or "choices"
        cells = self._listed(row) if columns.listed else [table.others[each][row] for each in columns.choices]
        if not columns.listed and not columns.answer:
            cells = [cells[0], *(each for cell in cells[1:] for each in _distractors(cell, are_pairs))]
        choices = [self._texts(cell, name, row) for cell in unmarked(cells)]
        while choices and not any(choices[-1]):  # questions may differ in their number of choices
            choices.pop()
        if len(choices) < 2 or not all(texts and all(texts) for texts in choices):
            raise AnalogonError(
                f"{table.where(row)}: expected two or more choices, and no empty one before the last. In one cell, "
                "write them as 'A. this B. that' or as a list."
            )
        read = [pair_in(texts[0]) if are_pairs and len(texts) == 1 else texts for texts in choices]
        for given, texts in zip(choices, read, strict=True):
            if len(texts) != 1 + are_pairs:
                expected = (
                    "no c, so each choice is a pair" if are_pairs else "a c, so each choice is one text"
                )
                raise AnalogonError(
                    f"{table.where(row)}: the question has {expected}, but one is {' : '.join(given)[:60]!r}. "
                    "Write a question as 'a : b :: c : ?', or its choices as 'c : d'."
                )
        return read

    def _listed(self, row: int) -> Sequence[Any]:
        cell = unpacked(self.table.others[self.columns.listed][row])
        if isinstance(cell, dict):
            lettered = {column_name(key): each for key, each in cell.items()}
            letters = ascii_lowercase[: len(cell)]
            return [lettered[letter] for letter in letters] if lettered.keys() == set(letters) else []
        if isinstance(cell, list | tuple):
            return cell
        return marked_choices(text_of(cell, self.table, self.columns.listed, row))


def _distractors(cell: Any, are_pairs: bool) -> Sequence[Any]:
    """A cell has one, or a list of them."""
    if not isinstance(cell := unpacked(cell), list | tuple):
        return [cell]
    is_one_pair = are_pairs and all(isinstance(each, str) and not pair_in(each) for each in cell)
    return [cell] if is_one_pair else cell
