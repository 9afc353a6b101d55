"""A command's rows as a table to read."""

import pyarrow as pa

from analogon.progress import notice
from analogon.report.formats import cell_text, terminal
from analogon.report.results import Reported
from analogon.report.tables import Table, joined_notes, marked, notes_for

_LABELS = ("dataset", "split", "encoder", "solver", "generator", "candidates", "group")


def scores_listing(task: type[Reported], table: pa.Table) -> str:
    """The scores, less the columns that say nothing here, and the signature of each overall row."""
    rows = [marked(row) for row in table.to_pylist()]
    labels = tuple(name for name in _LABELS if name in table.column_names)
    scores = [m.name for m in task.metrics if any(row[m.name] not in (None, m.usual) for row in rows)]
    if "coverage" not in scores and "|vocabulary:" in rows[0]["signature"] and "coverage" in rows[0]:
        scores.insert(scores.index("ceiling") + 1, "coverage")
    signatures = dict.fromkeys(row["signature"] for row in rows)
    notes = (*notes_for(rows), "", *signatures)
    return terminal(Table("", task.heading, labels, tuple(scores), rows, notes))


def check_listing(table: pa.Table) -> str:
    rows = table.to_pylist()
    oddities = rows[0]["oddities"].splitlines() or ["Nothing odd was found."]
    labels, counts = ("dataset", "group", "category", "split"), ("relations", "pairs", "texts", "n")
    return terminal(Table("", "What was read", labels, counts, rows, ("", *oddities)))


def answers_listing(table: pa.Table) -> str:
    for line in joined_notes(table.to_pylist()).splitlines():
        notice(line)  # apart from the answers, which a script may read
    return "".join(cell_text(row, "answer") + "\n" for row in table.to_pylist())
