"""The tables of a spreadsheet file."""

import io
from itertools import islice
from pathlib import Path
from typing import Any

lazy from python_calamine import CalamineError, CalamineWorkbook

from analogon.data.columns import Columns
from analogon.data.headers import customary_names
from analogon.data.layout import TITLE_ROWS, laid_out
from analogon.data.records import Table, filled
from analogon.data.text import read_bytes
from analogon.errors import AnalogonError


def workbook_tables(path: Path, wanted: Columns) -> list[Table]:
    def has_header(rows: list[list[Any]]) -> bool:
        head = list(islice(filter(filled, rows), TITLE_ROWS)) or [[]]
        return any(map(wanted.is_header, rows[: 2 * TITLE_ROWS])) or bool(customary_names(head, wanted))

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(read_bytes(path)))
        sheets = {name: _sheet(book, name, path.suffix.lower() != ".ods") for name in book.sheet_names}
    except CalamineError as error:
        raise AnalogonError(f"Cannot read {path} as a workbook ({error}). Save it again as .xlsx.") from error
    sheets = {name: rows for name, rows in sheets.items() if any(map(filled, rows))} or {"": []}
    names = [name for name, rows in sheets.items() if has_header(rows)] or list(sheets)
    tables = [
        laid_out(
            f"{path}, sheet '{n}', row", n if len(names) > 1 else "", enumerate(sheets[n], 1), wanted, True
        )
        for n in names
    ]
    if others := [name for name in sheets if name not in names]:
        shown = ", ".join(others)[:200]
        tables[0].remarks["sheets"] = f"not reading the sheets that have no header: {shown}."
    return tables


def _sheet(book: Any, name: str, has_merges: bool) -> list[list[Any]]:
    """A sheet's rows. A cell that is merged down several rows belongs to each of them."""
    sheet = book.get_sheet_by_name(name, load_merged_cells=has_merges)
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if has_merges else ():
        for row in rows[top + 1 : bottom + 1]:
            if filled(row):
                row[left : left + 1] = rows[top][left : left + 1]
    return rows
