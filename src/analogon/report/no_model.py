"""The baseline that uses no model, scored on just the analogies that count for a system that skipped some."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from analogon.evaluation.controls import control_columns
from analogon.evaluation.intervals import Resampled, groups
from analogon.report.answers import read_answers, record_of
from analogon.report.boards import Entry


def narrowed(baseline: Entry, to: Entry) -> Entry:
    """Its rows keep the scores that ranks give. What they cannot tell is left empty."""
    task, analogies, score = baseline.cell.task, baseline.cell.analogies, baseline.cell.task.ranked_by[0]
    assert analogies
    counted, answers = ~np.isnan(record_of(to).hits.share), read_answers(baseline.cell, ["wrong_pair"])
    rank = answers["rank"].fill_null(0).to_numpy()
    values = {score: rank == 1, "top5": (rank > 0) & (rank <= 5), "ceiling": rank > 0}
    values["mrr"] = (rank > 0) / rank.clip(min=1)
    controls = np.where(counted, answers["wrong_pair"].cast(pa.float64()).to_numpy(), np.nan)
    beside, resampled = (
        control_columns(analogies, rank == 1, controls),
        Resampled.of(analogies, rank == 1, counted),
    )
    owner, rows = np.repeat(np.arange(len(analogies.relations)), np.diff(analogies.starts)), {}
    for level, group, members in groups(analogies):
        chosen, theirs = counted & np.isin(owner, members), to.rows[level, group][0]
        row = (
            baseline.rows[level, group][0] | {each.name: None for each in task.metrics} | beside[level, group]
        )
        row |= {name: theirs.get(name) for name in ("n", "skipped", "pool_size", "blind_ceiling", "chance")}
        row |= {name: float(own[chosen].mean()) for name, own in values.items() if chosen.any()}
        row[f"{score}_low"], row[f"{score}_high"] = resampled.interval(members)
        rows[level, group] = [row]
    return Entry((replace(baseline.cell, like=to.cell.like),), rows, counted)
