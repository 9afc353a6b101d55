"""Whether two systems really differ: a paired test that leaves out one of a relation's pairs at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import variance

import numpy as np
from numpy.typing import NDArray
lazy from scipy.special import stdtr, stdtrit

from analogon.data.analogies import AnalogySet
from analogon.evaluation.intervals import TAIL, Floats

LEVEL = 2 * TAIL


@dataclass(frozen=True)
class Design:
    """Which pairs each analogy is made from. Pairs are numbered through the whole set."""

    sides: NDArray[np.intp]  # (2, analogies): the pairs (a, b) and (c, d)
    relation: NDArray[np.intp]  # (pairs,)

    @classmethod
    def of(cls, analogies: AnalogySet) -> Design:
        sizes = np.array([len(relation.pairs) for relation in analogies.relations])
        starts = np.cumsum(sizes) - sizes
        sides = [r.questions + start for r, start in zip(analogies.relations, starts, strict=True)]
        return cls(np.concatenate(sides).T.astype(np.intp, order="C"), np.repeat(range(len(sizes)), sizes))


@dataclass(frozen=True)
class Hits:
    """One system's record."""

    share: NDArray[np.floating]  # (analogies,): of its seeds, those that were right; NaN where none counts
    by_seed: Sequence[float] = ()  # its overall score under each seed


@dataclass(frozen=True)
class Difference:
    value: float
    low: float  # the 95% interval
    high: float
    p: float  # two-sided
    n: int  # the analogies that count for both systems


def compare(design: Design, first: Hits, second: Hits, macro: bool = False) -> Difference | None:
    """First less second, on the analogies that count for both. `macro` weighs the relations equally."""
    gaps, sides = (first.share - second.share).astype(np.float64), design.sides
    if not (shared := ~np.isnan(gaps)).all():
        gaps, sides = gaps[shared], sides[:, shared]
    if not len(gaps):
        return None
    value, *over_pairs = _jackknife(gaps, sides, design.relation, macro)
    seeds = [hits.by_seed for hits in (first, second) if len(hits.by_seed) > 1]
    over_seeds = [(variance(scores) / len(scores), len(scores) - 1) for scores in seeds]
    variances, degrees = np.array([over_pairs, *over_seeds]).T
    error, freedom = np.sqrt(variances.sum()), _satterthwaite(variances, degrees)
    margin = float(stdtrit(freedom, 1 - TAIL) * error)
    p = float(2 * stdtr(freedom, -abs(value) / error))
    return Difference(value, max(value - margin, -1.0), min(value + margin, 1.0), p, len(gaps))


def holm(p: Sequence[float]) -> list[float]:
    """Holm's correction: with these below LEVEL, any false finding among them has at most that chance."""
    order = np.argsort(p)
    adjusted = np.maximum.accumulate(np.asarray(p)[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)[np.argsort(order)].tolist()


def _jackknife(
    gaps: Floats, sides: NDArray[np.intp], relation: NDArray[np.intp], macro: bool
) -> tuple[float, float, float]:
    """The mean gap, its variance, and that variance's degrees of freedom."""
    own = relation[sides[0]]

    def by_relation(values: NDArray | None, at: NDArray[np.intp] = own) -> Floats:
        return np.bincount(at, values, relation[-1] + 1).astype(np.float64)

    def by_pair(values: Floats | None) -> Floats:
        return np.add(*(np.bincount(side, values, len(relation)) for side in sides), dtype=np.float64)

    asked, uses = by_relation(None), by_pair(None)
    means, pairs = by_relation(gaps) / np.maximum(asked, 1), by_relation(uses > 0, relation)
    weights = asked > 0 if macro else asked
    weights = weights / weights.sum()
    value, residuals = float(weights @ means), gaps - means[own]

    left = asked[relation] - uses  # (pairs,): the relation's analogies once this pair is out
    spread = by_relation((by_pair(residuals) / np.maximum(left, 1)) ** 2, relation)
    spread *= (pairs - 1) / np.maximum(pairs, 1)
    # An analogy leaves with either of its two pairs, so its own noise is in `spread` twice.
    noise = by_relation(residuals**2) / np.maximum(asked * (asked - 1), 1)
    # Where one pair is in every analogy of a relation, the relation is one observation.
    single = by_relation(left == 0, relation) > 0
    spread, noise = np.where(single, (means - value) ** 2, spread), np.where(single, 0, noise)
    parts, noise = weights**2 * spread, weights**2 * noise
    # Systems that agree throughout, or never, show no spread: one pair's worth is the least to assume.
    total = max(parts.sum() - noise.sum(), noise.sum(), pairs.sum() ** -2)
    degrees = np.maximum(np.where(single, 1, np.minimum(pairs, asked) - 1), 1)
    return value, float(total), _satterthwaite(parts if parts.any() else weights**2, degrees)


def _satterthwaite(variances: Floats, degrees: Floats) -> float:
    return float(variances.sum() ** 2 / (variances**2 / degrees).sum())
