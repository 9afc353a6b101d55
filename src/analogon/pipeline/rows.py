"""The rows of finished cells, under the labels that a config gives them."""

from collections.abc import Iterable

import pyarrow as pa
import pyarrow.parquet as pq

from analogon.pipeline.plan import Cell
from analogon.pipeline.stored import Stored


def labelled_rows(finished: Iterable[tuple[Cell, Stored]], file: str = "rows.parquet") -> pa.Table:
    tables = []
    for cell, stored in finished:
        rows = pq.ParquetFile(stored.path / file).read()
        first = {name: pa.repeat(value, len(rows)) for name, value in cell.labels.items()}
        own = rows["notes"].to_pylist() if "notes" in rows.column_names else [""] * len(rows)
        notes = {each: "\n".join(filter(None, [each, *stored.notes])) for each in set(own)}
        last = {
            "notes": pa.array(map(notes.get, own), pa.string()),
            "signature": pa.repeat(stored.signature, len(rows)),
        }
        tables.append(pa.table(first | dict(zip(rows.column_names, rows.columns, strict=True)) | last))
    return pa.concat_tables(tables, promote_options="permissive") if tables else pa.table({})
