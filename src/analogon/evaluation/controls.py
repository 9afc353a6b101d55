"""How much of a score needed a and b: the columns that stand beside it."""

import numpy as np
from numpy.typing import NDArray

from analogon.data.analogies import AnalogySet
from analogon.evaluation.comparisons import tested
from analogon.evaluation.design import Design
from analogon.evaluation.intervals import groups
from analogon.evaluation.metrics import CONTROLS
from analogon.evaluation.variance import weights


def control_columns(
    analogies: AnalogySet, hits: NDArray, controls: NDArray, macro: bool = False
) -> dict[tuple[str, str], dict[str, float | None]]:
    """By the level and name of each row. The two have a value for each analogy: NaN where it does not count."""
    gaps, found = hits.astype(float) - controls, {}
    numbers, design = np.flatnonzero(~np.isnan(gaps)), Design.of(analogies)
    if not len(numbers):
        return {(level, name): dict.fromkeys(CONTROLS) for level, name, _ in groups(analogies)}
    questions = design.questions(numbers, gaps[numbers])
    control = design.questions(numbers, controls[numbers])
    starts = np.searchsorted(questions.relation, np.arange(len(analogies.relations) + 1))
    for level, name, members in groups(analogies):
        found[level, name] = row = dict.fromkeys(CONTROLS)
        if len(chosen := np.concatenate([np.arange(starts[r], starts[r + 1]) for r in members])):
            own = questions.take(chosen)
            gap, score = (
                tested(own, macro),
                np.average(control.values[chosen], weights=weights(own, macro)),
            )
            row.update(zip(CONTROLS, (float(score), gap.value, gap.low, gap.high, gap.p), strict=True))
    return found
