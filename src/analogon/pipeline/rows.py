"""The rows of finished cells, under the labels that a config gives them."""

from collections.abc import Iterable

import pyarrow as pa
import pyarrow.parquet as pq

from analogon.pipeline.plan import Cell
from analogon.pipeline.store import Stored


def labelled_rows(finished: Iterable[tuple[Cell, Stored]], file: str = "rows.parquet") -> pa.Table:
    tables = []
    for cell, stored in finished:
        rows = pq.ParquetFile(stored.path / file).read()
        first = {name: pa.repeat(value, len(rows)) for name, value in cell.labels.items()}
        last = {"notes": "\n".join(stored.notes), "signature": stored.signature}
        last = {name: pa.repeat(value, len(rows)) for name, value in last.items()}
        tables.append(pa.table(first | dict(zip(rows.column_names, rows.columns, strict=True)) | last))
    return pa.concat_tables(tables, promote_options="permissive") if tables else pa.table({})
