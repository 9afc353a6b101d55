"""The rows of a generation table: each relation is scored, and relations are then averaged."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analogon.data.analogies import AnalogySet
from analogon.evaluation.intervals import Resampled, groups
from analogon.evaluation.metrics import Metric
from analogon.evaluation.text.measures import lacks_long_ngrams

_FIRST = ("n", "exact_match", "wer", "meteor", "bleu")  # the paper's columns, in its order


def text_rows(analogies: AnalogySet, numbers: NDArray, counts: dict, metrics: Sequence[Metric]) -> list[dict]:
    """Rows for the analogies with these ascending `numbers`. A value that is NaN throughout gives None."""
    ends = np.searchsorted(numbers, analogies.starts[1:])
    sizes = np.diff(ends, prepend=0)
    scores = {}
    for relation in np.flatnonzero(sizes).tolist():
        own = {name: v[ends[relation] - sizes[relation] : ends[relation]] for name, v in counts.items()}
        values = {m.name: m.measure(own) if m.measure else own.get(m.name, ()) for m in metrics}
        scores[relation] = {name: _mean(each) for name, each in values.items()}
    resampled = Resampled.of(analogies.only(numbers), counts["exact_match"], np.ones(len(numbers), bool))
    rows = []
    for level, group, members in groups(analogies):
        if relations := [relation for relation in members if relation in scores]:
            means = {name: _mean([scores[r][name] for r in relations]) for name in scores[relations[0]]}
            low, high = resampled.interval(relations, macro=True)
            counted = {"n": int(sizes[relations].sum()), "exact_match_low": low, "exact_match_high": high}
            rows.append({"level": level, "group": group} | dict.fromkeys(_FIRST) | means | counted)
    return rows


def too_short_for_bleu(analogies: AnalogySet, numbers: NDArray, counts: dict[str, NDArray]) -> list[bool]:
    """For each relation that has answers, whether its references are so short that right ones get BLEU 0."""
    parts = np.split(counts["ngrams"], np.searchsorted(numbers, analogies.starts[1:-1]))
    return [lacks_long_ngrams(part) for part in parts if len(part)]


def _mean(values: Any) -> float | None:
    known = np.array(values, float, ndmin=1)
    known = known[~np.isnan(known)]
    return float(known.mean()) if len(known) else None
