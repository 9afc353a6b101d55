"""A set that is held in memory. It is written to a file for the while, and so is read and checked like any other."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.parquet as pq

from analogon.errors import AnalogonError

NAME = "memory"  # in the rows, of the set and of its one relation if it names none

_TERMS = {2: "ab", 4: "abcd"}
_FORMS = (
    "a list of pairs or of quadruples, a map from relations to such lists, a data frame or an Arrow table"
)


@contextmanager
def named(dataset: Any) -> Iterator[tuple[str, str]]:
    """What the rows call a set, and the name or path by which it is read."""
    if isinstance(dataset, str | os.PathLike):
        yield os.fspath(dataset), os.fspath(dataset)
        return
    with TemporaryDirectory(prefix="analogon-") as folder:
        path = _write(dataset, Path(folder, NAME))
        try:
            yield NAME, str(path)
        except AnalogonError as error:
            if str(path) not in (message := error.args[0]):
                raise
            message = message.replace(f"{path}, line", f"{path}, row").replace(str(path), "The set in memory")
            raise AnalogonError(message) from None


def _write(dataset: Any, stem: Path) -> Path:
    try:
        if (table := _table(dataset)) is not None:
            pq.write_table(table.replace_schema_metadata(), path := stem.with_suffix(".parquet"))
        else:
            lines = (json.dumps(row, default=_plain) for row in _rows(dataset))
            (path := stem.with_suffix(".jsonl")).write_text("\n".join(lines))
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise AnalogonError(
            f"Cannot read the set in memory ({error}). Give a name, a path, {_FORMS}."
        ) from error
    return path


def _table(dataset: Any) -> pa.Table | None:
    if hasattr(dataset, "with_format") and not isinstance(dataset, Mapping):  # of the library `datasets`
        return dataset.with_format("arrow")[:]
    if hasattr(dataset, "iloc") and hasattr(dataset, "columns"):  # of pandas, whose index is no column
        table = pa.Table.from_pandas(dataset, preserve_index=False)
        is_unnamed = list(dataset.columns) in ([0, 1], [0, 1, 2, 3])
        return table.rename_columns(list(_TERMS[table.num_columns])) if is_unnamed else table
    is_columns = isinstance(dataset, Mapping) and dataset and all(map(_is_column, dataset.values()))
    return pa.table(dict(dataset) if is_columns else dataset) if is_columns or _is_arrow(dataset) else None


def _is_arrow(dataset: Any) -> bool:
    return hasattr(dataset, "__arrow_c_stream__")


def _is_column(values: Any) -> bool:
    return (
        not isinstance(values, str) and hasattr(values, "__len__") and all(isinstance(v, str) for v in values)
    )


def _rows(dataset: Any) -> Iterator[dict[str, Any]]:
    relations = dataset.items() if isinstance(dataset, Mapping) else [(None, dataset)]
    for relation, rows in relations:
        for number, row in enumerate(rows, 1):
            if not isinstance(row, Mapping):
                cells = [row] if isinstance(row, str) or not isinstance(row, Iterable) else list(row)
                if len(cells) not in _TERMS:
                    raise ValueError(f"row {number} has {len(cells)} term(s), and not 2 or 4")
                row = dict(zip(_TERMS[len(cells)], cells, strict=True))
            yield dict(row) if relation is None else {"relation": relation, **row}


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(f"it holds a {type(value).__name__}, which is no text")
