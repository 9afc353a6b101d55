"""How far a mean over questions would move if its relations had other pairs.

Two questions may covary where they share a pair, so the variance is the sum of the products of such
questions' residuals: the dyadic cluster-robust estimator. Intervals and the paired test both rest on it.
"""

from dataclasses import dataclass, replace

import numpy as np

from analogon.evaluation.design import Floats, Links, Questions

_ALL = 1 - 1e-9  # a share that is whole but for rounding
_UNSEEN = 2  # pairs' worth of variance that a set without any may hide; set by simulation


@dataclass(frozen=True)
class Spread:
    mean: float
    variance: float  # of the mean
    alone: float  # the part of it that unlinked questions would have too
    doubt: float  # Satterthwaite's sum of variance² / degrees of freedom, for the rest
    degrees_alone: float
    questions: float  # the distinct ones; fewer where their weights differ
    pairs: float  # likewise, on the side that has fewer
    exact: bool  # whether `pairs` is the number of observations: no two questions are linked, or any two are


def weights(questions: Questions, macro: bool) -> Floats:
    """Each question's part in the mean: over analogies, or with `macro` over the relations' own means."""
    relation, times = questions.relation - questions.relation[0], questions.times
    parts = times / np.bincount(relation, times)[relation] if macro else times
    return parts / parts.sum()


def spread(questions: Questions, macro: bool, share: bool) -> Spread:
    """The spread of the mean value, which is a `share` of hits or else a gap between two."""
    questions = _informative(questions)
    weight = weights(questions, macro)
    mean = float(np.average(questions.values, weights=weight))
    linked = questions.across.sums(weight)
    overlap = linked @ weight  # (4,): the chance that two questions are linked in each way
    count, pairs = float(1 / overlap[0]), float(1 / overlap[1:3].max())
    most = mean * (1 - mean) if share else np.inf
    if overlap[3] > _ALL:
        worst = min(float(weight @ (questions.values - mean) ** 2) + _UNSEEN / pairs, most) / pairs
        return Spread(mean, worst, 0, worst**2 / max(pairs - 1, 1), 1, count, pairs, True)

    centres, free = _centres(questions, weight, mean)
    residuals = weight * (questions.values - centres) / np.sqrt(free)
    alone, *by_side, by_pair = (questions.across.sums(residuals) * residuals).sum(axis=1)
    degrees = np.maximum(overlap**2 / (linked**3 / free @ weight), 1)
    # The sum over all links is noisy, and sharing a pair cannot make questions less alike.
    sides = np.maximum(np.array(by_side) - alone, 0)
    extra = max(by_pair - alone, sides.max())
    blame = sides / sides.sum() if sides.any() else np.full(2, 0.5)
    doubt = extra * (extra + 2 * alone) * (blame @ (1 / degrees[1:3]))

    # A few stray hits or misses cannot show that whole pairs never go that way.
    worst = min(alone * count + _UNSEEN / pairs, most) / pairs
    strays = alone * count**2
    hidden = max(worst - alone - extra, 0) / (1 + strays**2)
    doubt += hidden**2 / max(pairs - 1, 1)
    exact = overlap[0] > _ALL * overlap[3]
    return Spread(mean, alone + extra + hidden, alone, doubt, degrees[0], count, pairs, exact)


def _informative(questions: Questions) -> Questions:
    first, second = questions.across.labels[:2]
    if (same := first == second).any():
        # A repeated row meets itself, and a : b :: a : b adds nothing to what its pair shows elsewhere.
        echoes = same & np.isin(first, [first[~same], second[~same]])
        questions = questions.take(np.flatnonzero(~echoes))
        first, second = questions.across.labels[:2]
    if (first == first[0]).all():
        # An example that all questions share is part of what is asked, so it links none of them.
        within, across = (Links(links.labels[[1] * 4]) for links in (questions.within, questions.across))
        return replace(questions, within=within, across=across)
    return questions


def _centres(questions: Questions, weight: Floats, mean: float) -> tuple[Floats, Floats]:
    """What each value is measured from, and (4, questions) the share of each variance that this leaves.

    It is the relation's mean. Where any two of a relation's questions are linked, as with three pairs, that
    would leave nothing: such a relation is measured from the mean of all.
    """
    relation = questions.relation - questions.relation[0]

    def total(values: Floats) -> Floats:
        return np.bincount(relation, values)[relation]

    part = weight / total(weight)
    overlap = np.array([total(row) for row in questions.within.sums(part) * part])
    centres = total(part * questions.values)
    if (small := overlap[3] > _ALL).any():
        centres[small] = mean
        overlap[:, small] = (questions.across.sums(weight * small) @ (weight * small))[:, None]
    return centres, 1 - overlap
