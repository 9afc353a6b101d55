"""A run of any shape from a small one, with no more scoring."""

from dataclasses import replace

import pyarrow as pa


def relabelled(results, wanted):
    """For each (task, labels) a cell, with the scores of the task's first finished one."""
    sources = {cell.task: cell for cell in reversed(results.cells) if cell.folder}
    own = {
        task: [row for row in results.rows[task].to_pylist() if cell.labels.items() <= row.items()]
        for task, cell in sources.items()
    }
    cells, rows = [], {}
    for task, labels in wanted:
        cells.append(replace(sources[task], labels=sources[task].labels | labels))
        rows.setdefault(task, []).extend(row | labels for row in own[task])
    tables = {task: pa.Table.from_pylist(found) for task, found in rows.items()}
    return replace(results, rows=tables, cells=tuple(cells))
