"""Named columns of text from TSV, CSV, JSON Lines, Parquet and spreadsheet files."""

import io
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any

lazy import pyarrow as pa
lazy import pyarrow.parquet as pq
lazy from python_calamine import CalamineError, CalamineWorkbook

from analogon.data import limits
from analogon.data.delimited import Row, delimited_rows, section_name
from analogon.data.text import check_size, read_bytes, read_text
from analogon.errors import AnalogonError
from analogon.progress import notice

JSON = (".jsonl", ".ndjson", ".json")
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")

_TITLE_ROWS = 20
_COLUMN_NAME = re.compile(r"(word|sent|sentence|text|term|col|column)[ _]?[0-9a-d]|source|target|src|tgt")


@dataclass(frozen=True)
class Columns:
    """What a reader wants of a table. Names are lower case."""

    required: Sequence[str]
    optional: Sequence[str] = ()
    headerless: Mapping[int, Sequence[str]] = field(default_factory=dict)  # the names, by width
    lists: Sequence[str] = ()  # columns in which a cell may be a list of texts
    either: bool = False  # one of the required names is enough

    def is_header(self, cells: Sequence[Any]) -> bool:
        names = set(map(_name, cells))
        return (any if self.either else all)(name in names for name in self.required)


@dataclass(frozen=True)
class Table:
    place: str  # the file, and the word for a row of it: "pairs.csv, line"
    sheet: str  # empty unless the file has several tables
    lines: list[int]
    columns: dict[str, list[str]]  # the wanted columns that the file has; trimmed, and "" where empty
    lists: dict[tuple[str, int], list[str]]  # by column and row; `columns` has the first text of each
    ignored: list[str]  # the file's other columns

    def __len__(self) -> int:
        return len(self.lines)

    def where(self, row: int) -> str:
        return f"{self.place} {self.lines[row]}"


def read_columns(
    path: Path, required: Sequence[str], optional: Sequence[str] = (), either: bool = False
) -> Table:
    """The one table of a file that has a header. Wholly empty rows are not rows."""
    first, *others = read_tables(path, Columns(required, optional, either=either))
    if others:
        raise AnalogonError(f"{path} has a table on {len(others) + 1} sheets. Keep just one.")
    return first


def read_tables(path: Path, wanted: Columns) -> list[Table]:
    """The tables of a file: one, or one for each sheet of a workbook."""
    suffix = path.suffix.lower()
    if suffix in WORKBOOKS:
        return _workbook(path, wanted)
    if suffix == ".parquet":
        return [_records(f"{path}, row", *_parquet(path, wanted), wanted)]
    text = read_text(path)
    _check_rows(path, text.count("\n"))
    if suffix in JSON:
        return [_json(path, text, wanted)]
    rows = delimited_rows(path, text, wanted.is_header, wanted.headerless)
    return [_grid(f"{path}, line", "", rows, wanted, expect_header=suffix == ".csv")]


def _check_rows(path: Path, count: int) -> None:
    if count > limits.ROWS:
        raise AnalogonError(f"{path} has {count:,} rows, and the limit is {limits.ROWS:,}. Keep fewer.")


def _name(cell: Any) -> str:
    return str(cell).strip().lower()


def _filled(cells: Sequence[Any]) -> list[int]:
    return [i for i, cell in enumerate(cells) if cell is not None and str(cell).strip()]


def _workbook(path: Path, wanted: Columns) -> list[Table]:
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(read_bytes(path)))
        sheets = {name: _sheet(book, name, path.suffix.lower() != ".ods") for name in book.sheet_names}
    except CalamineError as error:
        raise AnalogonError(f"Cannot read {path} as a workbook ({error}). Save it again as .xlsx.") from error
    sheets = {name: rows for name, rows in sheets.items() if any(map(_filled, rows))} or {"": []}
    headed = [name for name, rows in sheets.items() if any(map(wanted.is_header, rows[: 2 * _TITLE_ROWS]))]
    names = headed or list(sheets)
    if others := [name for name in sheets if name not in names]:
        notice(f"{path}: not reading the sheets that have no header: {', '.join(others)}.")
    return [
        _grid(f"{path}, sheet '{n}', row", n if len(names) > 1 else "", enumerate(sheets[n], 1), wanted, True)
        for n in names
    ]


def _sheet(book: Any, name: str, has_merges: bool) -> list[list[Any]]:
    """A sheet's rows. A cell that is merged down several rows belongs to each of them."""
    sheet = book.get_sheet_by_name(name, load_merged_cells=has_merges)
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if has_merges else ():
        for row in rows[top + 1 : bottom + 1]:
            if _filled(row):
                row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _parquet(path: Path, wanted: Columns) -> tuple[list[str], Iterable[Row]]:
    try:
        check_size(path)
        with pq.ParquetFile(pa.OSFile(str(path))) as file:
            _check_rows(path, file.metadata.num_rows)
            table = file.read()
        names = (*wanted.required, *wanted.optional)
        columns = [
            column.to_pylist() if _name(name) in names else [None] * len(table)
            for name, column in zip(table.column_names, table.columns, strict=True)
        ]
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise AnalogonError(
            f"Cannot read {path} as Parquet ({error}). Check the path, or write it again."
        ) from error
    return table.column_names, enumerate(zip(*columns, strict=True), 1)


def _json(path: Path, text: str, wanted: Columns) -> Table:
    # Numbers keep their spelling: 1.50 is a text of four characters.
    decoder = json.JSONDecoder(parse_int=str, parse_float=str)
    records: list[tuple[int, Any]] = []
    is_array = text.lstrip().startswith("[")
    place = f"{path}, {'item' if is_array else 'line'}"
    for number, line in enumerate([text] if is_array else text.split("\n"), 1):
        try:
            if line.strip():
                value = decoder.decode(line)
                records += enumerate(value, 1) if is_array else [(number, value)]
        except (json.JSONDecodeError, RecursionError) as error:
            raise AnalogonError(
                f"{path}, line {number + getattr(error, 'lineno', 1) - 1}: this is not valid JSON "
                f"({getattr(error, 'msg', 'nested too deeply')}). Write one object a line."
            ) from error
    objects = []
    for number, record in records:
        if not isinstance(record, dict) or len(set(map(_name, record))) < len(record):
            raise AnalogonError(f"{place} {number}: expected an object with one each of {_both(wanted)}.")
        objects.append((number, {_name(key): value for key, value in record.items()}))
    if not objects:
        raise _empty(place)
    header = list(dict.fromkeys(key for _, record in objects for key in record))
    return _records(
        place, header, ((n, [record.get(key) for key in header]) for n, record in objects), wanted
    )


def _both(wanted: Columns) -> str:
    return (" or " if wanted.either else " and ").join(f"'{name}'" for name in wanted.required)


def _empty(place: str) -> AnalogonError:
    return AnalogonError(
        f"{place.rpartition(', ')[0]} is empty: it has no rows of data. Add some, or remove it."
    )


def _grid(place: str, sheet: str, rows: Iterable[Row], wanted: Columns, expect_header: bool) -> Table:
    """A table from rows that may start with a title and a header."""
    filled = (row for row in rows if _filled(row[1]))
    head = list(islice(filled, _TITLE_ROWS))
    if not head:
        raise _empty(place)
    at = next((i for i, (_, cells) in enumerate(head) if wanted.is_header(cells)), None)
    if at is None:
        table = _records(place, *_headerless(place, head, filled, wanted), wanted, sheet)
        if expect_header:
            notice(f"{table.where(0)}: no header names {_both(wanted)}, so this row is read as data.")
        return table
    line, header = head[at]
    if at:
        above, cells = head[at - 1]
        if above == line - 1 and len(_filled(cells)) == len(_filled(header)) > 1:
            raise AnalogonError(
                f"{place} {line}: this looks like the header, but the row above it looks like data. Put a "
                "header first, or an empty row between a title and the header."
            )
        notice(f"{place} {line} is the header, so what is above it is read as a title.")
    # Joining files repeats their header.
    body = (row for row in chain(head[at + 1 :], filled) if row[1] != header)
    return _records(place, header, body, wanted, sheet)


def _headerless(
    place: str, head: list[Row], rest: Iterator[Row], wanted: Columns
) -> tuple[list[str], Iterator[Row]]:
    def section(cells: Sequence[Any], filled: list[int]) -> str | None:
        return section_name(str(cells[filled[0]])) if len(filled) == 1 else None

    data = [(line, cells) for line, cells in head if section(cells, _filled(cells)) is None]
    if not data:
        raise _empty(place)
    width = Counter(len(_filled(cells)) for _, cells in data).most_common(1)[0][0]
    first = [_name(data[0][1][i]) for i in _filled(data[0][1])]
    named = all(_COLUMN_NAME.fullmatch(n) or n in (*wanted.required, *wanted.optional) for n in first)
    if width not in wanted.headerless or named or "relation" in first[2:]:
        widths = " or ".join(map(str, wanted.headerless))
        raise AnalogonError(
            f"{place} {data[0][0]}: expected a header that names the columns {_both(wanted)}"
            f"{f', or rows of {widths} cells' if widths else ''}, but found {str(first)[:200]}."
        )

    def rows() -> Iterator[Row]:
        name = ""
        for line, cells in chain(head, rest):
            filled = _filled(cells)
            if (opened := section(cells, filled)) is not None:
                name = opened
            elif len(filled) == width:
                yield line, [*(cells[i] for i in filled), name]
            else:
                raise AnalogonError(
                    f"{place} {line}: expected {width} cells as in the other rows, but found {len(filled)}. "
                    "Complete or remove the row. Texts with spaces need tabs between them, and a title "
                    "needs a header below it."
                )

    return [*wanted.headerless[width], "section"], rows()


def _records(
    place: str, header: Sequence[Any], rows: Iterable[Row], wanted: Columns, sheet: str = ""
) -> Table:
    names = list(map(_name, header))
    if not wanted.is_header(names):
        raise AnalogonError(
            f"{place} 1: expected the columns {_both(wanted)}, but found {str(names)[:200]}. Rename them."
        )
    positions = {name: names.index(name) for name in (*wanted.required, *wanted.optional) if name in names}
    for name in positions:
        if names.count(name) > 1:
            raise AnalogonError(f"{place.rpartition(', ')[0]} has two columns named '{name}'. Keep one.")
    width = max(_filled(names)) + 1
    ignored = [name for name in names if name and name not in positions]
    table = Table(place, sheet, [], {name: [] for name in positions}, {}, ignored)
    for row, (line, cells) in enumerate(rows):
        table.lines.append(line)
        if len(cells) > width and _filled(cells[width:]):
            raise AnalogonError(
                f"{place} {line}: this row has more cells than the header has names. Put quotes around a "
                "text that holds the separator, or name the column."
            )
        for name, position in positions.items():
            cell = cells[position] if position < len(cells) else None
            if isinstance(cell, list) and name in wanted.lists:
                texts = table.lists[name, row] = [text for item in cell if (text := _text(item, table, name))]
                cell = texts[0] if texts else None
            table.columns[name].append(_text(cell, table, name))
    if not table.lines:
        raise _empty(place)
    return table


def _text(cell: Any, table: Table, column: str) -> str:
    if isinstance(cell, str):
        if len(cell) > limits.CHARACTERS:
            raise limits.too_long(table.where(-1), cell)
        if not cell.isascii() and re.search("[\ud800-\udfff]", cell):
            raise AnalogonError(f"{table.where(-1)}: '{column}' holds half of a surrogate pair. Retype it.")
        return cell.strip()
    if cell is None or cell != cell:  # pandas writes an empty cell as NaN
        return ""
    if type(cell) in (int, float):
        return str(cell).removesuffix(".0")
    raise AnalogonError(
        f"{table.where(-1)}: '{column}' holds the {type(cell).__name__} {str(cell)[:60]}, whose spelling "
        "is not stored. Save the column as text."
    )
