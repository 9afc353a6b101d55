"""The rows of a table, and their intervals. Analogies are made from few pairs, and are not independent."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
lazy from scipy.special import betaincinv, ndtri, stdtrit

from analogon.data.analogies import AnalogySet
from analogon.evaluation.design import Design, Numbers, Questions
from analogon.evaluation.variance import Spread, spread, weights

TAIL = 0.025
# These two were set by simulation.
_LEAST = 0.75  # observations for each pair: below 1, since a pair stands on both sides
_COARSE = 4  # up to this many questions the bounds are fully Clopper and Pearson's


def groups(analogies: AnalogySet) -> Iterator[tuple[str, str, list[int]]]:
    """The level, the name and the relations of each row of a table, the overall row first."""
    relations = analogies.relations
    yield "overall", "all", list(range(len(relations)))
    for category in sorted({relation.category for relation in relations} - {""}):
        yield "category", category, [i for i, each in enumerate(relations) if each.category == category]
    for i, relation in enumerate(relations):
        yield "relation", relation.name, [i]


def by_relation(analogies: AnalogySet, values: NDArray) -> list[NDArray]:
    return np.split(values, analogies.starts[1:-1])


@dataclass(frozen=True)
class Resampled:
    """Hits by distinct question. What resampling the pairs would do to their mean is computed, not drawn."""

    questions: Questions
    starts: Numbers  # (relations + 1,): where each one's questions begin

    @classmethod
    def of(cls, analogies: AnalogySet, values: NDArray, counted: NDArray[np.bool_]) -> Resampled:
        numbers = np.flatnonzero(counted)
        questions = Design.of(analogies).questions(numbers, values[numbers])
        return cls(questions, np.searchsorted(questions.relation, np.arange(len(analogies.relations) + 1)))

    def interval(self, relations: list[int], macro: bool = False) -> tuple[float, float] | tuple[None, None]:
        """The 95% interval of a share: over analogies, or with `macro` over the relations' own shares."""
        chosen = [np.arange(self.starts[r], self.starts[r + 1]) for r in sorted(relations)]
        if not any(map(len, chosen)):
            return None, None
        questions = self.questions.take(np.concatenate(chosen))
        low, high = _bounds(spread(questions, macro, share=True))
        score = float(np.average(questions.values, weights=weights(questions, macro)))
        return min(low, score), max(high, score)


def _bounds(found: Spread) -> tuple[float, float]:
    """A binomial interval for as many independent questions as would have this variance."""
    share, binomial = found.mean, found.mean * (1 - found.mean)
    if found.exact or binomial <= 0:
        return _binomial(share, np.full(2, found.pairs), 1)
    degrees = max(found.variance**2 / found.doubt, 1) if found.doubt else np.inf
    size = binomial / found.variance
    least, caution = np.clip(size, _LEAST * found.pairs, found.pairs), min(_COARSE / found.questions, 1)
    size *= (ndtri(TAIL) / stdtrit(degrees, TAIL)) ** 2  # the variance is itself uncertain
    bounds = np.array(_binomial(share, np.full(2, max(size, least)), caution))
    # Pairs differ more at a middling share, so a set that lacks the rare easy ones also understates their
    # variance. The bound towards a half is found again with the variance that would hold there.
    growth = np.maximum(bounds * (1 - bounds) / binomial - 1, 0) * (1 - found.alone / found.variance)
    return _binomial(share, np.maximum(size / (1 + growth), least), caution)


def _binomial(share: float, sizes: NDArray, caution: float) -> tuple[float, float]:
    """Each bound, for its own number of trials. They are Jeffreys's at `caution` 0 and Clopper-Pearson's at 1."""
    hits, misses = share * sizes, (1 - share) * sizes
    less, more = (1 - caution) / 2, (1 + caution) / 2
    low = betaincinv(hits[0] + less, misses[0] + more, TAIL) if share > 0 else 0
    high = betaincinv(hits[1] + more, misses[1] + less, 1 - TAIL) if share < 1 else 1
    return float(low), float(high)
