"""The rows of a retrieval table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analogon.data.analogies import AnalogySet
from analogon.evaluation.blind import blind_ceiling
from analogon.evaluation.controls import control_columns
from analogon.evaluation.intervals import Resampled, by_relation, groups
from analogon.evaluation.metrics import Metric
from analogon.evaluation.retrieval.outcomes import Outcomes


def accuracy_rows(
    analogies: AnalogySet,
    outcomes: Outcomes,
    metrics: Sequence[Metric],
    skip_unknown: bool = True,
    partly_known: NDArray[np.bool_] | bool = False,
    controls: NDArray[np.floating] | None = None,
) -> list[dict[str, Any]]:
    """Scores overall, by category and by relation. An analogy with an unknown term is skipped, or is a miss.

    `controls` are the hits under the wrong pair: NaN where an analogy has none.
    """
    counted, known = outcomes.known | (not skip_unknown), outcomes.known & np.logical_not(partly_known)
    shares = {each.name: each.measure(outcomes) * counted for each in metrics if each.measure}
    values = shares | {"n": counted, "known": known}
    sums = {name: np.array([part.sum() for part in by_relation(analogies, v)]) for name, v in values.items()}
    resampled = Resampled.of(analogies, values["top1"], counted)
    beside = control_columns(
        analogies, values["top1"], np.where(counted, np.nan if controls is None else controls, np.nan)
    )
    ceilings = blind_ceiling(analogies, None if counted.all() else np.flatnonzero(counted))

    def row(level: str, group: str, relations: list[int]) -> dict[str, Any]:
        total = {name: each[relations].sum().item() for name, each in sums.items()}
        n, asked = total["n"], sum(len(analogies.relations[r]) for r in relations)
        scored = [r for r in relations if sums["n"][r]]
        low, high = resampled.interval(relations)
        macro = float(np.mean(sums["top1"][scored] / sums["n"][scored])) if scored else None
        means = {name: total[name] / n if n else None for name in shares}
        found = {"level": level, "group": group, "n": n, "correct": total["top1"], "top1": None}
        found |= {"top1_macro": macro, "top1_low": low, "top1_high": high}
        found |= {name: mean for name, mean in means.items() if not name.startswith("is_")}
        found |= {"skipped": asked - n, "coverage": total["known"] / asked} | means
        return found | beside[level, group] | {"blind_ceiling": ceilings[level, group]}

    return [row(*group) for group in groups(analogies)]
