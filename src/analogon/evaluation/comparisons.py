"""Whether two systems really differ: a paired test over the distinct pairs of a set."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import variance

import numpy as np
from numpy.typing import NDArray
lazy from scipy.special import stdtr, stdtrit

from analogon.evaluation.design import Design, Questions
from analogon.evaluation.intervals import TAIL
from analogon.evaluation.variance import spread, weights

__all__ = ["LEVEL", "Design", "Difference", "Hits", "by_relation", "compare", "holm"]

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
    questions = _gaps(design, first, second)
    return None if questions is None else tested(questions, macro, first, second)


def by_relation(design: Design, first: Sequence[Hits], second: Sequence[Hits]) -> dict[int, Difference]:
    """The same within each relation that has such analogies. Each has a record, with its own scores by seed."""
    if (questions := _gaps(design, first[0], second[0])) is None:
        return {}
    relations, starts = np.unique(questions.relation, return_index=True)
    parts = zip(relations.tolist(), np.split(np.arange(len(questions)), starts[1:]), strict=True)
    return {at: tested(questions.take(part), False, first[at], second[at]) for at, part in parts}


def _gaps(design: Design, first: Hits, second: Hits) -> Questions | None:
    gaps = first.share - second.share
    numbers = np.flatnonzero(~np.isnan(gaps))
    return design.questions(numbers, gaps[numbers]) if len(numbers) else None


def tested(questions: Questions, macro: bool, *records: Hits) -> Difference:
    """Of questions whose values are gaps. The records add the luck of their seeds."""
    value = float(np.average(questions.values, weights=weights(questions, macro)))
    found = spread(questions, macro, share=False)
    total, doubt = found.variance, found.doubt + found.alone**2 / found.degrees_alone
    for scores in (hits.by_seed for hits in records if len(hits.by_seed) > 1):
        luck = variance(scores) / len(scores)
        total, doubt = total + luck, doubt + luck**2 / (len(scores) - 1)
    error, degrees = np.sqrt(total), max(total**2 / doubt, 1)
    margin = float(stdtrit(degrees, 1 - TAIL) * error)
    p = float(2 * stdtr(degrees, -abs(value) / error))
    return Difference(
        value, max(value - margin, -1.0), min(value + margin, 1.0), p, int(questions.times.sum())
    )


def holm(p: Sequence[float]) -> list[float]:
    """Holm's correction: with these below LEVEL, any false finding among them has at most that chance."""
    order = np.argsort(p)
    adjusted = np.maximum.accumulate(np.asarray(p)[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)[np.argsort(order)].tolist()
