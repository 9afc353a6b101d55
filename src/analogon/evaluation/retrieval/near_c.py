"""Ranking for a solver that scores just the candidates near c. The others follow them, by their cosine with c."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from analogon.data.analogies import AnalogySet
from analogon.evaluation.retrieval import queries
from analogon.evaluation.retrieval.outcomes import TOP, Ranks
from analogon.evaluation.retrieval.queries import ANSWER, PREMISES, Roles, grouped
from analogon.evaluation.retrieval.ranks import Vectors, count_premises, fill_roles
from analogon.evaluation.retrieval.space import Ragged, Rows, Space
from analogon.progress import progress
from analogon.solvers.protocol import ROUNDING, Given, Matrix, NearC, reciprocal

_COSINES = 1 << 25  # that are held at once


class _Asked(NamedTuple):
    """The analogies whose terms are known."""

    numbers: Rows  # within the set; under the wrong pair, plus the set's size
    premises: Rows  # (analogies, 5) texts: a, b, c, and the analogy's own a and b
    pair: Rows  # (c, d), among the pairs of all relations
    source: Rows  # the relation that (a, b) comes from


def rank_near_c(
    analogies: AnalogySet, space: Space, texts: Sequence[str], kind: NearC, rivals: slice, wrong: bool
) -> Ranks:
    """Each answer against the rows `rivals`. `space` and `texts` have all candidates, any distractors too.

    With `wrong` there are twice as many rows, which `Ranks.halves` takes apart.
    """
    ranks = Ranks.empty(len(analogies) * (1 + wrong), TOP, len(PREMISES) if wrong else 3)
    asked = _asked(analogies, space, wrong)
    if not len(asked.numbers):
        return ranks
    answers = queries.answer_rows([each for r in analogies.relations for each in r.accepted], space)
    pairs, shown, list_of = _shown(analogies, space, asked, kind)
    groups = dict(grouped(np.arange(len(list_of)), space.row[asked.premises[:, 2]]))
    firsts = np.union1d(pairs[:, 0], [*groups]).tolist()
    nearest = (_shortlist(cosines, kind.nearest) for cosines in _cosines(space.vectors, firsts))
    shortlists = dict(zip(firsts, nearest, strict=True))

    # The solver reads just these, however large the vocabulary.
    read = np.unique(np.concatenate([pairs.ravel(), firsts, *shortlists.values()]))
    place = read.searchsorted
    given = (Given(int(place(a)), place(b), place(shortlists[a])) for a, b in grouped(*pairs.T[::-1]))
    score = kind.scorer([texts[row] for row in read.tolist()], space.vectors[read], given)

    with progress("Ranking", len(list_of), "analogies") as bar:
        for (c, own), cosines in zip(groups.items(), _cosines(space.vectors, [*groups]), strict=True):
            # Any example that begins with c would name an answer, or under the wrong pair a rival.
            shares, query = _shares(shown, list_of[own], (pairs[:, 0] == c) & (kind.examples != "none"))
            scores = score(shares, int(place(c)), place(shortlists[c]))[query]
            parts = dict(zip(PREMISES, map(space.variants.gather, asked.premises[own].T), strict=True))
            parts[ANSWER] = answers.gather(asked.pair[own])
            roles = queries.merged([(asked.numbers[own], parts)], len(cosines))
            _count(ranks, roles, shortlists[c], scores, cosines, rivals)
            bar.update(len(own))
    return ranks


def _asked(analogies: AnalogySet, space: Space, wrong: bool) -> _Asked:
    parts, first_pair = [], 0
    for relation, ways in zip(analogies.relations, queries.ways_of(analogies, space, wrong), strict=True):
        answers = queries.answer_rows(relation.accepted, space)
        for way in ways:
            left, right = relation.questions[own := queries.askable(relation, way, space, answers)].T
            premises = np.column_stack([way.given[left], relation.pairs[right, 0], relation.pairs[left]])
            parts.append((way.first + own, premises, first_pair + right, way.source[left]))
        first_pair += len(relation.pairs)
    return _Asked(*map(np.concatenate, zip(*parts, strict=True)))


def _shown(analogies: AnalogySet, space: Space, asked: _Asked, kind: NearC) -> tuple[Rows, Ragged, Rows]:
    """The distinct pairs, ascending; lists of them; and each analogy's list."""
    size = len(space.vectors)

    def codes(pairs: NDArray[np.integer]) -> Rows:
        rows = space.row[pairs]
        return np.where(rows.min(axis=1) >= 0, rows @ [size, 1], -1)

    if kind.examples == "none":
        distinct, list_of = np.unique(codes(asked.premises[:, :2]), return_inverse=True)
        shown = Ragged(np.arange(len(distinct) + 1), np.arange(len(distinct)))
    else:
        each = [np.setdiff1d(codes(relation.pairs), [-1]) for relation in analogies.relations]
        distinct, list_of = np.unique(np.concatenate(each)), asked.source
        shown = Ragged.of([distinct.searchsorted(own).tolist() for own in each])
    return np.column_stack(np.divmod(distinct, size)), shown, list_of


def _shares(shown: Ragged, list_of: Rows, is_hidden: NDArray[np.bool_]) -> tuple[csr_array, Rows]:
    """For each distinct list, equal shares of its pairs that are not hidden; and each analogy's row of these."""
    distinct, query = np.unique(list_of, return_inverse=True)
    members, owner = shown.gather(distinct)
    members, owner = members[~is_hidden[members]], owner[~is_hidden[members]]
    return csr_array(
        (1 / np.bincount(owner)[owner], (owner, members)), (len(distinct), len(is_hidden))
    ), query


def _cosines(vectors: Vectors, rows: Sequence[int]) -> Iterator[NDArray[np.float32]]:
    """Of each of these rows with all. A zero vector has minus infinity."""
    scales = reciprocal(np.sqrt(np.einsum("ij,ij->i", vectors, vectors)))
    zeros, step = np.flatnonzero(scales == 0), max(_COSINES // len(vectors), 1)
    for start in range(0, len(rows), step):
        own = np.array(rows[start : start + step])
        cosines = (vectors[own] * scales[own, None]) @ vectors.T
        cosines *= scales
        cosines[:, zeros] = -np.inf
        yield from cosines


def _shortlist(cosines: NDArray[np.float32], size: int) -> Rows:
    """Ascending. Those that tie with the last are all in, or the order of rows would decide."""
    last = max(len(cosines) - size, 0)
    return np.flatnonzero(cosines > max(np.partition(cosines, last)[last], -2) - ROUNDING)


def _count(
    ranks: Ranks, roles: Roles, shortlist: Rows, scores: Matrix, cosines: NDArray, rivals: slice
) -> None:
    """`scores` are (analogies, shortlist), and `cosines` are those of c."""
    numbers, analogy, candidate, role = roles
    rest = cosines.astype(np.float64) + (scores.min() - 2)
    column = shortlist.searchsorted(candidate).clip(max=len(shortlist) - 1)
    is_listed = shortlist[column] == candidate
    of_roles = np.where(is_listed, scores[analogy, column], rest[candidate])
    fill_roles(roles, of_roles, ranks)
    bars = ranks.answer_score[numbers]
    gaps = of_roles - bars[analogy, 1]
    count_premises(roles, gaps[role < ANSWER], np.abs(gaps[role < ANSWER]) <= ROUNDING, ranks)

    start, stop, _ = rivals.indices(len(cosines))
    scores = np.where((start <= shortlist) & (shortlist < stop), scores, -np.inf)
    scores[analogy[is_listed], column[is_listed]] = -np.inf
    order = np.argsort(-scores, axis=1)[:, :TOP]
    best = ranks.top_score[numbers, : order.shape[1]] = np.take_along_axis(scores, order, axis=1)
    ranks.top[numbers, : order.shape[1]] = np.where(best > -np.inf, shortlist[order] - start, -1)

    rest[shortlist] = -np.inf
    is_in_rest = ~is_listed & (start <= candidate) & (candidate < stop)
    lowest = bars[bars > -np.inf].min() - ROUNDING
    reached = np.sort(rest[rivals][rest[rivals] > lowest])

    def over(bars: Matrix) -> Rows:
        """How many rivals without a role pass each analogy's bar."""
        with_role = np.bincount(analogy[is_in_rest & (of_roles > bars[analogy])], minlength=len(bars))
        return (
            (scores > bars[:, None]).sum(axis=1)
            + len(reached)
            - reached.searchsorted(bars, "right")
            - with_role
        )

    for side, bar in enumerate(np.where(bars > -np.inf, bars, np.inf).T):
        above = ranks.above[numbers, side] = over(bar - ROUNDING)
        ranks.tied[numbers, side] = above - over(bar + ROUNDING)
