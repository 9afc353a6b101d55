"""The rows of a retrieval table."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from analogon.data.analogies import AnalogySet
from analogon.evaluation.intervals import Resampled, by_relation, groups
from analogon.evaluation.retrieval.outcomes import Outcomes


def accuracy_rows(
    analogies: AnalogySet,
    outcomes: Outcomes,
    skip_unknown: bool = True,
    partly_known: NDArray[np.bool_] | bool = False,
) -> list[dict[str, Any]]:
    """Scores overall, by category and by relation. An analogy with an unknown term is skipped, or is a miss."""
    rank = outcomes.rank
    counted = outcomes.known if skip_unknown else np.ones(len(rank), bool)
    values = {
        "n": counted,
        "known": outcomes.known & np.logical_not(partly_known),
        "tied": outcomes.tied,
        "top1": rank == 1,
        "top5": (rank >= 1) & (rank <= 5),
        "mrr": (rank > 0) / np.maximum(rank, 1),
        "ceiling": rank > 0,
        "is_a": outcomes.is_premise[:, 0],
        "is_b": outcomes.is_premise[:, 1],
        "is_c": outcomes.is_premise[:, 2],
        "is_distractor": outcomes.top_is_distractor[:, 0],
    }
    sums = {name: np.array([part.sum() for part in by_relation(analogies, v)]) for name, v in values.items()}
    resampled = Resampled.of(analogies, values["top1"], counted)

    def row(level: str, group: str, relations: list[int]) -> dict[str, Any]:
        total = {name: each[relations].sum().item() for name, each in sums.items()}
        n, asked = total["n"], sum(len(analogies.relations[r]) for r in relations)
        share = {name: value / n if n else None for name, value in total.items()}
        scored = [r for r in relations if sums["n"][r]]
        low, high = resampled.interval(relations)
        return {
            "level": level,
            "group": group,
            "n": n,
            "correct": total["top1"],
            "top1": share["top1"],
            "top1_macro": float(np.mean(sums["top1"][scored] / sums["n"][scored])) if scored else None,
            "top1_low": low,
            "top1_high": high,
            **{name: share[name] for name in ("top5", "mrr", "ceiling", "tied")},
            "skipped": asked - n,
            "coverage": total["known"] / asked,
            **{name: share[name] for name in ("is_a", "is_b", "is_c", "is_distractor")},
        }

    return [row(*group) for group in groups(analogies)]
