"""The blind ceiling of the largest relation that a set may have."""

import numpy as np

from analogon.data import limits
from analogon.data.analogies import SetBuilder
from analogon.evaluation.blind import blind_ceiling
from benchmarks.measure import Result, timed


def run() -> list[Result]:
    builder = SetBuilder()
    builder.add_pairs("large", [(f"a {i // 2}", [f"b {i}"]) for i in range(limits.PAIRS)])
    analogies = builder.build()
    numbers = np.arange(len(analogies))
    whole, ceilings = timed(lambda: blind_ceiling(analogies))
    listed, same = timed(lambda: blind_ceiling(analogies, numbers))
    assert ceilings == same == {("overall", "all"): 0.5, ("relation", "large"): 0.5}
    return [
        Result("Blind ceiling of 9 million analogies", whole, "limit", 0.1, 1),
        Result("The same, given by their numbers", listed, "limit", 2, 1),
    ]
