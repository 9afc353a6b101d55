"""Named columns of text from TSV, CSV, JSON, Parquet and spreadsheet files."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

lazy import pyarrow as pa
lazy import pyarrow.parquet as pq

from analogon.data import limits
from analogon.data.columns import Columns, column_name
from analogon.data.comments import Comments
from analogon.data.delimited import delimited_rows
from analogon.data.json_tables import json_tables
from analogon.data.layout import laid_out
from analogon.data.records import Row, Table, records
from analogon.data.text import read_bytes, read_text
from analogon.data.workbooks import workbook_tables
from analogon.errors import AnalogonError
from analogon.notes import note

__all__ = ["JSON", "WORKBOOKS", "Table", "header_of", "read_columns", "read_tables"]

JSON = (".jsonl", ".ndjson", ".json")
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")

# Under another name, JSON would be cut at its commas. A tab in the line makes it a cell of TSV.
_JSON_START = re.compile(r"""(?=[^\t\n]*(\n|$))(\[\s*)?(\{\s*"[^"\n]*"\s*:|\[\s*"[^"\n]*"\s*,)""")


def read_columns(path: Path, required: Sequence, optional: Sequence = (), either: bool = False) -> Table:
    """The one table of a file that has a header. Wholly empty rows are not rows."""
    first, *others = read_tables(path, Columns(required, optional, either=either))
    if others:
        raise AnalogonError(f"{path} has a table on {len(others) + 1} sheets. Keep just one.")
    for remark in first.remarks.values():
        note(f"{path.name}: {remark}")
    return first


def read_tables(path: Path, wanted: Columns) -> list[Table]:
    """The tables of a file: one, or one for each sheet of a workbook or list within a JSON object."""
    suffix = path.suffix.lower()
    if suffix in WORKBOOKS:
        return workbook_tables(path, wanted)
    if suffix == ".parquet":
        return [records(f"{path}, row", *_parquet(path, wanted), wanted)]
    text = read_text(path)
    limits.check_rows(path, text.count("\n"))
    if suffix in JSON or (wanted.of_set and _JSON_START.match(text)):
        return json_tables(path, text, wanted)
    comments = Comments(possible=wanted.of_set and ("#" in text or "//" in text))
    rows = delimited_rows(path, text, wanted, comments)
    return [laid_out(f"{path}, line", "", rows, wanted, suffix == ".csv", comments)]


def header_of(path: Path, wanted: Columns) -> list[str]:
    """The columns of a file's first table, whatever its rows hold. None, where it lacks the wanted header."""
    try:
        first = read_tables(path, replace(wanted, header_only=True))[0]
    except AnalogonError:
        return []
    return [*first.columns, *first.others]


def _parquet(path: Path, wanted: Columns) -> tuple[list[str], Iterable[Row]]:
    read_bytes(path, 1024)  # which refuses a file that is missing, too large, or a stand-in for another
    try:
        with pq.ParquetFile(pa.OSFile(str(path))) as file:
            limits.check_rows(path, file.metadata.num_rows)
            table = file.read()
        names = list(map(column_name, table.column_names))
        used = wanted.positions(names, str(path)).values()
        columns = [
            column.to_pylist()
            if wanted.every or i in used or _may_be_label(column.type)
            else [None] * len(table)
            for i, column in enumerate(table.columns)
        ]
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise AnalogonError(f"Cannot read {path} as Parquet ({error}). Write it again.") from error
    return names, enumerate(zip(*columns, strict=True), 1)


def _may_be_label(kind: pa.DataType) -> bool:
    is_plain = not pa.types.is_nested(kind) and not pa.types.is_temporal(kind)
    return is_plain and not isinstance(kind, pa.BaseExtensionType)
