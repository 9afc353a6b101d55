"""Intervals that resample a relation's pairs, since its analogies are made from few and are not independent."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from scipy.sparse import csr_array

from analogon.data.analogies import AnalogySet

DRAWS = 1000
TAIL = 0.025

type Floats = NDArray[np.float64]


def groups(analogies: AnalogySet) -> Iterator[tuple[str, str, list[int]]]:
    """The level, the name and the relations of each row of a table, the overall row first."""
    relations = analogies.relations
    yield "overall", "all", list(range(len(relations)))
    for category in sorted({relation.category for relation in relations} - {""}):
        yield (
            "category",
            category,
            [i for i, relation in enumerate(relations) if relation.category == category],
        )
    for i, relation in enumerate(relations):
        yield "relation", relation.name, [i]


def by_relation(analogies: AnalogySet, values: NDArray) -> list[NDArray]:
    return np.split(values, analogies.starts[1:-1])


def _table(weights: NDArray, left: NDArray, right: NDArray, size: int) -> Any:
    """(pairs, pairs): the weight of each analogy. It is sparse where most combinations are not asked."""
    if size**2 <= 16 * len(weights):
        return np.bincount(left * size + right, weights, size**2).reshape(size, size).astype(np.float32)

    return csr_array((weights.astype(np.float32), (left, right)), shape=(size, size))


@dataclass(frozen=True)
class Resampled:
    """A per-analogy value, summed over each relation in each draw of its pairs.

    The draws depend on the relation alone, so two systems' draws can be compared one by one.
    """

    sums: Floats  # (relations, draws)
    counts: Floats  # (relations, draws)
    pairs: NDArray[np.int64]  # (relations,): how many stand in a counted analogy

    @classmethod
    def of(cls, analogies: AnalogySet, values: NDArray, counted: NDArray[np.bool_]) -> Resampled:
        shape = (len(analogies.relations), DRAWS)
        drawn = cls(np.zeros(shape), np.zeros(shape), np.zeros(shape[0], np.int64))
        each = zip(
            analogies.relations, by_relation(analogies, values), by_relation(analogies, counted), strict=True
        )
        for r, (relation, value, used) in enumerate(each):
            pairs, places = np.unique(relation.questions[used], return_inverse=True)
            left, right = places.reshape(-1, 2).T
            size = drawn.pairs[r] = len(pairs)
            if not size:
                continue
            rng = np.random.default_rng(zlib.crc32(relation.name.encode()))
            tables = [_table(weights[used], left, right, size) for weights in (value, used)]
            for start in range(0, DRAWS, step := 250):
                picks = rng.integers(size, size=(size, step)) * step + np.arange(step)
                times = (
                    np.bincount(picks.ravel(), minlength=size * step).reshape(size, step).astype(np.float32)
                )
                # An analogy is drawn once for each draw of its (a, b) with each draw of its (c, d).
                for total, table in zip((drawn.sums, drawn.counts), tables, strict=True):
                    total[r, start : start + step] = (times * (table @ times)).sum(axis=0, dtype=np.float64)
        return drawn

    def means(self, relations: list[int], macro: bool = False) -> Floats:
        """The mean in each draw: over analogies, or with `macro` over the relations' own means."""
        sums, counts = self.sums[relations], self.counts[relations]
        if macro:
            sums, counts = sums / np.maximum(counts, 1), (counts > 0).astype(np.float64)
        total = counts.sum(axis=0)
        return sums.sum(axis=0)[total > 0] / total[total > 0]

    def interval(self, relations: list[int], macro: bool = False) -> tuple[float, float] | tuple[None, None]:
        """The 95% interval of a share."""
        means = self.means(relations, macro)
        if not len(means):
            return None, None
        low, high = np.quantile(means, [TAIL, 1 - TAIL]).tolist()
        # With no hit, or no miss, every draw agrees. The exact binomial bound over the pairs stands in.
        bound = TAIL ** (1 / int(self.pairs[relations].sum()))
        return (bound if low == 1 else low), (1 - bound if high == 0 else high)
