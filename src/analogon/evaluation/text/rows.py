"""The rows of a generation table: each relation is scored, and relations are then averaged."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analogon.data.analogies import AnalogySet
from analogon.evaluation.blind import blind_ceiling
from analogon.evaluation.controls import control_columns
from analogon.evaluation.intervals import Resampled, groups
from analogon.evaluation.metrics import Metric
from analogon.evaluation.text.measures import lacks_long_ngrams

_FIRST = ("n", "exact_match", "wer", "meteor", "bleu")  # the paper's columns, in its order
_TOTALS = ("prompt_tokens", "completion_tokens")


def text_rows(analogies: AnalogySet, numbers: NDArray, counts: dict, metrics: Sequence[Metric]) -> list[dict]:
    """Rows for the analogies with these ascending `numbers`. A value that is NaN throughout gives None."""
    ends = np.searchsorted(numbers, analogies.starts[1:])
    sizes = np.diff(ends, prepend=0)
    scores = {}
    for relation in np.flatnonzero(sizes).tolist():
        own = {name: v[ends[relation] - sizes[relation] : ends[relation]] for name, v in counts.items()}
        values = {m.name: m.measure(own) if m.measure else own.get(m.name, ()) for m in metrics}
        scores[relation] = {name: _mean(each) for name, each in values.items()}
    asked, every = analogies.only(numbers), np.ones(len(numbers), bool)
    resampled = {name: Resampled.of(asked, counts[name], every) for name in ("exact_match", "match")}
    controls, ceilings = (
        control_columns(asked, counts["match"], counts["wrong_pair"], macro=True),
        blind_ceiling(asked, macro=True),
    )
    rows = []
    for level, group, members in groups(analogies):
        if relations := [relation for relation in members if relation in scores]:
            row = {name: _mean([scores[r][name] for r in relations]) for name in scores[relations[0]]}
            row["n"] = int(sizes[relations].sum())
            for name, hits in resampled.items():
                row[f"{name}_low"], row[f"{name}_high"] = hits.interval(relations, macro=True)
            for name in _TOTALS:
                row[name] = (
                    None
                    if row[name] is None
                    else round(sum((scores[r][name] or 0) * sizes[r] for r in relations))
                )
            row |= controls[level, group] | {"blind_ceiling": ceilings[level, group]}
            rows.append({"level": level, "group": group} | dict.fromkeys(_FIRST) | row)
    return rows


def too_short_for_bleu(analogies: AnalogySet, numbers: NDArray, counts: dict[str, NDArray]) -> list[bool]:
    """For each relation that has answers, whether its references are so short that right ones get BLEU 0."""
    parts = np.split(counts["ngrams"], np.searchsorted(numbers, analogies.starts[1:-1]))
    return [lacks_long_ngrams(part) for part in parts if len(part)]


def _mean(values: Any) -> float | None:
    known = np.array(values, float, ndmin=1)
    known = known[~np.isnan(known)]
    return float(known.mean()) if len(known) else None
