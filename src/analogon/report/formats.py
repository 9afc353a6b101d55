"""Tables as Markdown, LaTeX, CSV and terminal text. In each of them, a user's text stays text."""

import re
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
lazy from rich.cells import cell_len

from analogon.report.latex import typeset
from analogon.report.tables import Row, Table


def plain(text: str) -> str:
    """Without the characters that steer a terminal, or that XML forbids."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ufffe\uffff]", " ", text)


def cell_text(row: Row, column: str) -> str:
    value = row.get(column)
    if not isinstance(value, float):
        return "" if value is None else plain(str(value))
    if value != value:
        return "failed"
    spread = row.get(f"{column}_sd")
    return f"{value:.4f}" + ("" if spread is None else f" ± {spread:.4f}")


def markdown(table: Table) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*|<>\[\]&$~]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)

    columns = (*table.labels, *table.scores)
    lines = [
        [escaped(plain(name)) for name in columns],
        ["---"] * len(table.labels) + ["---:"] * len(table.scores),
        *([escaped(cell_text(row, name)) for name in columns] for row in table.rows),
    ]
    body = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return "\n\n".join([f"## {table.title}", body, *(escaped(plain(note)) for note in table.notes)]) + "\n"


def latex(table: Table) -> str:
    title, columns, lines = _compact(table)
    return typeset(title, [*map(plain, table.notes)], lines, len(columns) - len(table.scores))


def terminal(table: Table, compact: bool = True) -> str:
    """Aligned columns, never wrapped or cut."""
    title, columns, lines = _compact(table, compact)
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])

    def aligned(text: str, name: str, width: int) -> str:
        padding = " " * (width - cell_len(text))
        return padding + text if name in table.scores else text + padding

    body = ["  ".join(map(aligned, line, columns, widths, strict=False)).rstrip() for line in lines]
    return "\n".join([title, "", *body, *map(plain, table.notes)]) + "\n"


def _compact(table: Table, moves: bool = True) -> tuple[str, list[str], list[list[str]]]:
    """The title, the columns, and the texts, header first. A label that every row shares moves to the title."""
    shared = [n for n in table.labels if moves and n != "group" and len({row[n] for row in table.rows}) == 1]
    shared = shared[:-1] if len(shared) == len(table.labels) else shared
    columns = [name for name in (*table.labels, *table.scores) if name not in shared]
    lines = [[*map(plain, columns)], *([cell_text(row, name) for name in columns] for row in table.rows)]
    about = ", ".join(f"{name} {text}" for name in shared if (text := cell_text(table.rows[0], name)))
    return table.title + (f" ({about})" if about else ""), columns, lines


def write_csv(table: pa.Table, path: Path) -> None:
    """A text that a spreadsheet would run as a formula gets a leading apostrophe. Parquet keeps it as it is."""

    def inert(texts: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
        is_text = pa.types.is_string(texts.type)
        return pc.replace_substring_regex(texts, r"^([=+\-@\t\r])", r"'\1") if is_text else texts

    safe = pa.table(list(map(inert, table.columns)), names=inert(pa.array(table.column_names)).to_pylist())
    pyarrow.csv.write_csv(safe, path)
