"""A command's rows as a table to read."""

from collections import defaultdict

import pyarrow as pa
lazy from rich.filesize import decimal

from analogon.progress import notice
from analogon.report.formats import cell_text, terminal
from analogon.report.results import Reported
from analogon.report.tables import AXES, Table, joined_notes, marked, notes_for

_LABELS = (
    "dataset",
    "split",
    "scorer",
    "encoder",
    *AXES,
    "solver",
    "generator",
    "prompt",
    "candidates",
    "group",
)
_LARGEST = 10


def scores_listing(task: type[Reported], table: pa.Table) -> str:
    """The scores, less the columns that say nothing here, and the signature of each overall row."""
    rows = [marked(row) for row in table.to_pylist()]
    labels = tuple(name for name in _LABELS if any(row.get(name) not in (None, "") for row in rows))
    scores = [m.name for m in task.metrics if any(row[m.name] not in (None, m.usual) for row in rows)]
    if "coverage" not in scores and "|vocabulary:" in rows[0]["signature"] and "coverage" in rows[0]:
        scores.insert(scores.index("ceiling") + 1, "coverage")
    scores += ["validation_top1"] if "validation_top1" in table.column_names else []
    signatures = dict.fromkeys(row["signature"] for row in rows)
    notes = (*notes_for(rows), "", *signatures)
    return terminal(Table("", task.heading, labels, tuple(scores), rows, notes))


def check_listing(table: pa.Table) -> str:
    rows = table.to_pylist()
    oddities = rows[0]["oddities"].splitlines() or ["Nothing odd was found."]
    labels, counts = ("dataset", "group", "category", "split"), ("relations", "pairs", "texts", "n")
    ceiling = ("blind_ceiling",) * (rows[0]["blind_ceiling"] is not None)
    return terminal(Table("", "What was read", labels, counts + ceiling, rows, ("", *oddities)))


def answers_listing(table: pa.Table) -> str:
    for line in joined_notes(table.to_pylist()).splitlines():
        notice(line)  # apart from the answers, which a script may read
    return "".join(cell_text(row, "answer") + "\n" for row in table.to_pylist())


def store_listing(table: pa.Table, title: str, every: bool) -> str:
    """Each stage's size by who uses it, and then the items: all, or the largest."""
    if not (rows := table.to_pylist()):
        return f"{title}: nothing.\n"
    sizes = defaultdict(list)
    for row in rows:
        row |= {"size": decimal(row["bytes"]), "used by": row["runs"] or row["kept"] or "no run"}
        sizes[row["stage"], row["used by"]].append(row["bytes"])
    stages = [
        {"stage": stage, "used by": users, "items": len(own), "size": decimal(sum(own))}
        for (stage, users), own in sorted(sizes.items(), key=lambda each: -sum(each[1]))
    ]
    named = rows if every else rows[:_LARGEST]
    heading = "Each item" if len(named) == len(rows) else f"The largest {len(named)}; --all names every one"
    total = f"{title}: {decimal(sum(row['bytes'] for row in rows))} in {len(rows):,} item(s)"
    items = Table("", heading, ("name", "used by"), ("size",), named)
    by_stage = Table("", total, ("stage", "used by"), ("items", "size"), stages)
    return "\n".join(terminal(each, compact=False) for each in (items, by_stage))
