"""Handing shortlists to the reranker without the answers, and ranking the answers again."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from analogon.evaluation.retrieval.outcomes import SAME_SCORE, TOP, Outcomes
from analogon.solvers.protocol import Matrix, Rows, Shortlists

_MOST_CANDIDATES = 3_000_000  # in one call, which holds nine features of each


@dataclass(frozen=True)
class Reading:
    """All texts that the outcomes name, and where each of the outcomes' candidates stands among them."""

    texts: Sequence[str]
    likelihood: Matrix  # (texts, 2)
    premises: Rows  # (analogies, 3)
    top: Rows  # (analogies, shortlist)


def shortlists(outcomes: Outcomes, reading: Reading) -> Iterator[tuple[Rows, Shortlists]]:
    """Groups of analogies. Where a list is not full, c fills it, with a score of minus infinity."""
    listed = outcomes.top >= 0
    named = np.concatenate([reading.premises, np.where(listed, reading.top, reading.premises[:, 2:])], axis=1)
    scores = np.where(listed, outcomes.top_score, -np.inf)
    known = np.flatnonzero(outcomes.known)
    for group in np.array_split(known, len(known) * named.shape[1] // _MOST_CANDIDATES + 1):
        used, places = np.unique(named[group], return_inverse=True)
        texts, places = [reading.texts[i] for i in used], places.reshape(len(group), -1)
        yield group, Shortlists(texts, reading.likelihood[used], places[:, :3], places[:, 3:], scores[group])


def is_answer(outcomes: Outcomes) -> NDArray[np.bool_]:
    """(analogies, shortlist)"""
    return np.arange(1, outcomes.top.shape[1] + 1) == outcomes.rank[:, None]


def rerank(outcomes: Outcomes, reading: Reading, rescore: Callable[[Shortlists], Matrix]) -> Outcomes:
    """The outcomes under the new scores. An answer that missed the shortlist keeps its rank."""
    scores = np.full(outcomes.top.shape, -np.inf)
    for group, lists in shortlists(outcomes, reading):
        scores[group] = rescore(lists)
    answer = is_answer(outcomes)
    bar = np.where(answer, scores, -np.inf).max(axis=1, keepdims=True) - SAME_SCORE
    rank = np.where(answer.any(axis=1), (scores >= bar).sum(axis=1, dtype=np.int32), outcomes.rank)
    tied = answer.any(axis=1) & (rank > 1) & ~(scores > bar + 2 * SAME_SCORE).any(axis=1)
    # The answer gives up its margin, so that it comes after the rivals that tie with it.
    order = np.lexsort((answer, -np.where(answer, bar, scores)), axis=1)[:, :TOP]
    best = partial(np.take_along_axis, indices=order, axis=1)
    top, made_up = best(outcomes.top), best(outcomes.top_is_distractor)
    return Outcomes(outcomes.known, rank, top, best(scores), made_up, outcomes.premises, tied)
