"""A table of texts, from a header and the rows below it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from analogon.data import limits
from analogon.data.columns import Columns, column_name
from analogon.data.not_pairs import refuse_choices
from analogon.errors import AnalogonError

UNNAMED = "column "

type Row = tuple[int, Sequence[Any]]  # the number of its first line, and its cells


@dataclass(frozen=True)
class Table:
    place: str  # the file, and the word for a row of it: "pairs.csv, line"
    sheet: str  # empty unless the file has several tables
    lines: list[int]
    columns: dict[str, list[str]]  # the wanted columns that the file has; trimmed, and "" where empty
    lists: dict[tuple[str, int], list[str]]  # by column and row; `columns` has the first text of each
    others: dict[str, list[Any]]  # a set's other columns, as stored
    remarks: dict[str, str] = field(default_factory=dict)  # by kind: what a note on this file must say

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def file(self) -> str:
        return file_of(self.place)

    def where(self, row: int) -> str:
        return f"{self.place} {self.lines[row]}"

    def only(self, rows: Sequence[int]) -> Table:
        numbers = {row: number for number, row in enumerate(rows)}
        columns = {name: [cells[row] for row in rows] for name, cells in self.columns.items()}
        others = {name: [cells[row] for row in rows] for name, cells in self.others.items()}
        lists = {(name, numbers[row]): texts for (name, row), texts in self.lists.items() if row in numbers}
        lines = [self.lines[row] for row in rows]
        return replace(self, lines=lines, columns=columns, lists=lists, others=others)


def file_of(place: str) -> str:
    return place.rpartition(", ")[0]


def filled(cells: Sequence[Any]) -> list[int]:
    return [i for i, cell in enumerate(cells) if cell is not None and str(cell).strip()]


def empty(place: str) -> AnalogonError:
    return AnalogonError(f"{file_of(place)} is empty: it has no rows of data. Add some, or remove it.")


def records(place: str, header: Sequence, rows: Iterable[Row], wanted: Columns, sheet: str = "") -> Table:
    names = list(map(column_name, header))
    if wanted.of_pairs and not wanted.vouched and not wanted.is_header(names):
        refuse_choices(file_of(place), names)
    if not (wanted.by_position or wanted.is_header(names) or wanted.other_names(names, is_header=True)):
        fix = ", or name them: --columns a=NAME,b=NAME" if wanted.of_pairs and not wanted.chosen else ""
        expected = f"expected the columns {wanted.listed}"
        raise AnalogonError(f"{place} 1: {expected}, but found {str(names)[:200]}. Rename them{fix}.")
    positions = wanted.positions(names, file_of(place))
    if wanted.every:
        positions = {role: position for role, position in positions.items() if role in wanted.optional}
    width = max([*filled(header), *positions.values()]) + 1
    # A first column with no name is a data frame's index.
    unused = [i for i, name in enumerate(names[:width]) if (name or i) and i not in positions.values()]
    others = {names[i] or f"{UNNAMED}{i + 1}": i for i in unused}
    if "label" in positions:
        others["label"] = positions.pop("label")
    others = others if wanted.of_set else {}
    table = Table(place, sheet, [], {name: [] for name in positions}, {}, {name: [] for name in others})
    if wanted.header_only:
        return table
    if wanted.every and len(others) < len(unused):
        twice = next(name for name in names if name and names.count(name) > 1)
        raise AnalogonError(f"{table.file} has two columns named '{twice}'. Keep one.")
    for row, (line, cells) in enumerate(rows):
        table.lines.append(line)
        if len(cells) > width and filled(cells[width:]):
            raise AnalogonError(
                f"{place} {line}: this row has more cells than the header has names. Put quotes around a "
                "text that holds the separator, or name the column."
            )
        for name, position in positions.items():
            cell = cells[position] if position < len(cells) else None
            if isinstance(cell, list) and name in wanted.lists:
                texts = table.lists[name, row] = [
                    text for item in cell if (text := text_of(item, table, name))
                ]
                cell = texts[0] if texts else None
            table.columns[name].append(text_of(cell, table, name))
        for name, position in others.items():
            table.others[name].append(cells[position] if position < len(cells) else None)
    if not table.lines:
        raise empty(place)
    for name in others:
        if name.startswith(UNNAMED) and not filled(table.others[name]):
            del table.others[name]
    return table


def text_of(cell: Any, table: Table, column: str, row: int = -1) -> str:
    if isinstance(cell, str):
        if len(cell) > limits.CHARACTERS:
            raise limits.too_long(table.where(row), cell)
        if not cell.isascii() and re.search("[\ud800-\udfff]", cell):
            raise AnalogonError(f"{table.where(row)}: '{column}' holds half of a surrogate pair. Retype it.")
        return cell.strip()
    if cell is None or cell != cell:  # pandas writes an empty cell as NaN
        return ""
    if type(cell) in (int, float):
        return str(cell).removesuffix(".0")
    raise AnalogonError(
        f"{table.where(row)}: '{column}' holds the {type(cell).__name__} {str(cell)[:60]}, whose spelling "
        "is not stored. Save the column as text."
    )
