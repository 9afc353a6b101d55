"""Whether two systems really differ: a paired test over the distinct pairs of a set."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import variance

import numpy as np
from numpy.typing import NDArray
lazy from scipy.special import stdtr, stdtrit

from analogon.evaluation.design import Design
from analogon.evaluation.intervals import TAIL
from analogon.evaluation.variance import spread, weights

__all__ = ["LEVEL", "Design", "Difference", "Hits", "compare", "holm"]

LEVEL = 2 * TAIL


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
    gaps = first.share - second.share
    numbers = np.flatnonzero(~np.isnan(gaps))
    if not len(numbers):
        return None
    questions = design.questions(numbers, gaps[numbers])
    value = float(np.average(questions.values, weights=weights(questions, macro)))
    found = spread(questions, macro, share=False)
    total, doubt = found.variance, found.doubt + found.alone**2 / found.degrees_alone
    for scores in (hits.by_seed for hits in (first, second) if len(hits.by_seed) > 1):
        luck = variance(scores) / len(scores)
        total, doubt = total + luck, doubt + luck**2 / (len(scores) - 1)
    error, degrees = np.sqrt(total), max(total**2 / doubt, 1)
    margin = float(stdtrit(degrees, 1 - TAIL) * error)
    p = float(2 * stdtr(degrees, -abs(value) / error))
    return Difference(value, max(value - margin, -1.0), min(value + margin, 1.0), p, len(numbers))


def holm(p: Sequence[float]) -> list[float]:
    """Holm's correction: with these below LEVEL, any false finding among them has at most that chance."""
    order = np.argsort(p)
    adjusted = np.maximum.accumulate(np.asarray(p)[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)[np.argsort(order)].tolist()
