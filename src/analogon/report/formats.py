"""Tables as Markdown, CSV and terminal text. In each of them, a user's text stays text."""

import re
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from analogon.report.tables import Row, Table


def cell_text(row: Row, column: str) -> str:
    value = row.get(column)
    if not isinstance(value, float):
        return "" if value is None else re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", str(value))
    if value != value:
        return "failed"
    spread = row.get(f"{column}_sd")
    return f"{value:.4f}" + ("" if spread is None else f" ± {spread:.4f}")


def markdown(table: Table) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*|<>\[\]&$~]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)

    columns = (*table.labels, *table.scores)
    lines = [
        [escaped(name) for name in columns],
        ["---"] * len(table.labels) + ["---:"] * len(table.scores),
        *([escaped(cell_text(row, name)) for name in columns] for row in table.rows),
    ]
    body = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return "\n\n".join([f"## {table.title}", body, *map(escaped, table.notes)]) + "\n"


def terminal(table: Table) -> str:
    """Aligned columns, never wrapped or cut. A label that every row shares moves to the title."""
    from rich.cells import cell_len

    shared = [
        name for name in table.labels if name != "group" and len({row[name] for row in table.rows}) == 1
    ]
    shared = shared[:-1] if len(shared) == len(table.labels) else shared
    columns = [name for name in (*table.labels, *table.scores) if name not in shared]
    lines = [
        [cell_text(row, name) for name in columns] for row in ({name: name for name in columns}, *table.rows)
    ]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])

    def aligned(text: str, name: str, width: int) -> str:
        padding = " " * (width - cell_len(text))
        return padding + text if name in table.scores else text + padding

    about = ", ".join(f"{name} {text}" for name in shared if (text := cell_text(table.rows[0], name)))
    body = ["  ".join(map(aligned, line, columns, widths)).rstrip() for line in lines]
    notes = [cell_text({"note": note}, "note") for note in table.notes]
    return "\n".join([table.title + (f" ({about})" if about else ""), "", *body, *notes]) + "\n"


def write_csv(table: pa.Table, path: Path) -> None:
    """A text that a spreadsheet would run as a formula gets a leading apostrophe. Parquet keeps it as it is."""

    def inert(texts: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
        return (
            pc.replace_substring_regex(texts, r"^([=+\-@\t\r])", r"'\1")
            if pa.types.is_string(texts.type)
            else texts
        )

    safe = pa.table(
        [inert(column) for column in table.columns], names=inert(pa.array(table.column_names)).to_pylist()
    )
    pyarrow.csv.write_csv(safe, path)
