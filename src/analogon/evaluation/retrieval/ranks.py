"""Ranking every analogy's answer against a pool, in memory that does not grow with the pool."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from analogon.data.analogies import AnalogySet
from analogon.errors import AnalogonError
from analogon.evaluation.retrieval import counting
from analogon.evaluation.retrieval.counting import BLOCK, count_block, same_vectors, score_exactly
from analogon.evaluation.retrieval.outcomes import SAME_SCORE, SAME_VECTOR, TOP, Control, Ranks
from analogon.evaluation.retrieval.queries import ANSWER, PREMISES, Batch, Roles, batches
from analogon.evaluation.retrieval.space import Rows, Space
from analogon.progress import progress
from analogon.solvers.protocol import Formula, Matrix, Scoring, Solver, unit

type Vectors = NDArray[np.float32]


# Where more candidates than this share need a pass over their vectors, products in float64 are faster.
_CROWDED, _FEW = 1 / 200, 50_000
_LARGE = 20_000  # candidates: from here on, the products are most of the work


class Originals(NamedTuple):
    """The encoder's own vectors, which ties are judged by, where a solver has mapped them to others."""

    items: Vectors
    distractors: Vectors | None
    gain: float  # the most by which the map lengthens the difference of two unit vectors


class _Answers(NamedTuple):
    vectors: Vectors  # of all real candidates, as the encoder gave them
    row: Rows  # (counts,)
    length: Matrix
    peak: Rows  # the place of the largest component


class _Bounds(NamedTuple):
    rounding: float  # how far off a product of unit vectors can be
    reach: float  # the same, and how far it can move between vectors that tie
    precise: bool


class _Tally(NamedTuple):
    analogy: Rows  # (counts,) within the batch
    bar: Matrix  # the answer's score
    answers: _Answers
    skip: Rows  # rows that have a role; each count passes over skip[skip_from:skip_to]
    skip_from: Rows
    skip_to: Rows
    is_brief: NDArray[np.bool_]  # whether it may stop at the first rival that counts
    above: NDArray[np.int32]
    tied: NDArray[np.int32]
    top: NDArray[np.int32]
    top_score: Matrix


def rank(
    analogies: AnalogySet,
    space: Space,
    solver: Solver | Scoring,
    distractors: Vectors | None = None,
    kept: int = TOP,
    originals: Originals | None = None,
    control: Control | None = None,
) -> Ranks:
    """Each answer against the real candidates in `space` or, if they are given, against `distractors`.

    With a `control` there are twice as many rows, which `Ranks.halves` takes apart.
    """
    items = _read_only(space.vectors)
    pool = None if distractors is None else _read_only(distractors)
    if pool is not None and len(pool) and pool.shape[1] != items.shape[1]:
        raise AnalogonError(f"The encoder gave vectors of width {items.shape[1]} and of {pool.shape[1]}.")
    size, wrong = len(analogies) * (2 if control else 1), bool(control)
    ranks = Ranks.empty(size, kept, len(PREMISES) if control else 3)
    in_full = len(analogies) if control == "hits" else size
    # Each thread does its own products and its own counting: BLAS's idle threads would spin beside them.
    blas = ThreadpoolController().select(user_api="blas")
    threads = max((library["num_threads"] for library in blas.info()), default=1)
    threads = 1 if isinstance(solver, Scoring) else threads  # a user's object may keep state
    # Only probes that are made from a pair alone recur in other relations.
    pooled = wrong and isinstance(solver, Solver) and solver.examples == "none"
    pooled &= len(items if pool is None else pool) >= _LARGE
    most = size // (threads if pooled else 2 * threads) + 1
    running: deque[Future[int]] = deque()
    with (
        blas.limit(limits=1 if threads > 1 else None),
        ThreadPoolExecutor(threads) as workers,
        progress("Ranking", size, "analogies") as bar,
    ):
        for batch in batches(analogies, space, solver, most, wrong, pooled):
            running.append(workers.submit(_rank_batch, batch, items, pool, originals, ranks, in_full))
            if len(running) > 2 * threads:
                bar.update(running.popleft().result())
        for batch_size in running:
            bar.update(batch_size.result())
    return ranks


def _read_only(vectors: Vectors) -> Vectors:
    """Mapped matrices are read-only, and Numba would compile everything twice for the two kinds."""
    view = np.ascontiguousarray(vectors, dtype=np.float32).view()
    view.flags.writeable = False
    return view


def _rank_batch(
    batch: Batch,
    items: Vectors,
    distractors: Vectors | None,
    originals: Originals | None,
    ranks: Ranks,
    in_full: int,
) -> int:
    """Of the analogies from number `in_full` on, it finds just whether any candidate beats or ties the answer."""
    roles, real = batch.roles, distractors is None
    numbers, size = roles.numbers, len(roles.numbers)
    fill_roles(roles, scores := _score_roles(batch, items), ranks)
    without, with_premises = ranks.answer_score[numbers].T
    # Where the best answer is a premise and another is not, the two bars differ, and each needs a count.
    twice = np.flatnonzero((without != with_premises) & (without > -np.inf))
    analogy, bars = np.append(np.arange(size), twice), np.append(with_premises, without[twice])
    rows = np.append(ranks.answer[numbers, 1], ranks.answer[numbers[twice], 0]).astype(np.int64)
    answers = _answers(_read_only(originals.items) if originals else items, rows)
    premise = roles.role < ANSWER
    gaps = (scores - with_premises[roles.analogy])[premise]
    is_same = same_vectors(answers, roles.analogy[premise], roles.candidate[premise])
    count_premises(roles, gaps, is_same | (np.abs(gaps) <= SAME_SCORE), ranks)

    pool = own = items if distractors is None else distractors
    # Vectors that tie are further apart once they are weighted or mapped.
    stretch = max(float(batch.queries.squared_weights.min()), 1e-4) ** -0.5
    if originals:
        own = _read_only(originals.items if originals.distractors is None else originals.distractors)
        stretch *= originals.gain / max(_answers(items, rows).length.min(), SAME_VECTOR)
    starts = np.searchsorted(roles.analogy, np.arange(size + 1))
    is_brief = numbers[analogy] >= in_full
    for precise in (True,) if batch.scorers else (False, True):
        blank = Ranks.empty(len(analogy), ranks.top.shape[1])
        above, tied = np.zeros((2, len(analogy)), np.int32)
        skips = roles.candidate, starts[analogy], starts[analogy + real]
        blank.top_score[is_brief] = np.inf  # which no candidate displaces
        tally = _Tally(analogy, bars, answers, *skips, is_brief, above, tied, blank.top, blank.top_score)
        # Rounding errors add up like a random walk over the width; this is over six times their spread.
        rounding = 2 * SAME_SCORE if precise else 1e-7 * (np.sqrt(items.shape[1]) + 8)
        bounds = _Bounds(rounding, rounding + SAME_VECTOR * stretch, precise)
        # Nothing is known of how a solver's own score moves with a vector, so every candidate is looked at.
        if _count(batch, tally, _Bounds(-1, 1e300, True) if batch.scorers else bounds, pool, own):
            break

    for counts, into in ((above, ranks.above), (tied, ranks.tied)):
        into[numbers], into[numbers[twice], 0] = counts[:size, None], counts[size:]
    tally.top_score[is_brief] = -np.inf
    top, top_score = tally.top[:size], tally.top_score[:size]
    # Whether a premise or a rival comes first is not left to rounding.
    premises = ranks.premise_score[numbers].clip(min=-1e9)
    close = (np.abs(top_score[:, :, None] - premises[:, None]) < 10 * rounding).any(axis=2)
    close &= top_score != with_premises[:, None]
    if not batch.scorers:
        analogy = np.flatnonzero(close) // top.shape[1]
        top_score[close] = score_exactly(batch.queries, pool, analogy, top[close].astype(np.int64))
    ranks.top[numbers], ranks.top_score[numbers] = top, top_score
    return size


def _count(batch: Batch, tally: _Tally, bounds: _Bounds, pool: Vectors, originals: Vectors) -> bool:
    """Fill in the tally, or give up if the candidates are too crowded for float32."""
    queries, kind = batch.queries, np.float64 if bounds.precise else np.float32
    probes, weights = queries.probes.astype(kind), queries.squared_weights.astype(kind)
    weighted = bool((weights != 1).any())
    cosines = np.empty((len(probes), BLOCK), kind)
    gated, firsts = np.unique(queries.rows[:, 0], return_index=True)
    biases = queries.coefficients[firsts, :1].astype(kind)
    allowed = 1 << 62 if bounds.precise else _FEW
    for start in range(0, len(pool), BLOCK):
        block = pool[start : start + BLOCK]
        if batch.scorers:
            cosines[:], known = np.nan, np.flatnonzero(block.any(axis=1))
            cosines[:, known] = _logarithms(_own_scores(batch, block[known])) if len(known) else 0
        else:
            cast = block.astype(kind, copy=False)
            products = np.matmul(probes, cast.T, out=cosines[:, : len(block)])
            squares = weights @ np.square(cast).T if weighted else counting.squared_lengths(cast)
            scales = np.divide(1, np.sqrt(squares), out=np.full_like(squares, np.nan), where=squares > 0)
            products *= scales[queries.weighting] if weighted else scales
            if queries.formula == Formula.LIKELY:
                products[gated] = (1 + np.tanh((products[gated] + biases) / 2)) / 2  # σ
        cosines[:, len(block) :] = np.nan
        allowed += int(_CROWDED * len(block) * len(tally.analogy))
        own = originals[start : start + BLOCK]
        allowed -= count_block(queries, tally, bounds, cosines, block, own, start, allowed)
        if allowed < 0:
            return False
    return True


def _own_scores(batch: Batch, candidates: Vectors) -> Matrix:
    return np.concatenate([scorer(unit(candidates)) for scorer in batch.scorers])


def _logarithms(scores: Matrix) -> Matrix:
    """In the same order. A solver's own scores may have any scale, so they tie by their ratio."""
    return np.sign(scores) * (np.log(np.abs(scores).clip(min=5e-324)) + 745)


def _answers(vectors: Vectors, rows: Rows) -> _Answers:
    distinct, places = np.unique(rows, return_inverse=True)
    own = vectors[distinct].astype(np.float64)
    return _Answers(vectors, rows, np.linalg.norm(own, axis=1)[places], np.abs(own).argmax(axis=1)[places])


def _score_roles(batch: Batch, items: Vectors) -> Matrix:
    """The score of each candidate that has a role."""
    roles = batch.roles
    if batch.scorers:
        rows, places = np.unique(roles.candidate, return_inverse=True)
        every, fewer = _own_scores(batch, items[rows]), _own_scores(batch, items[rows[:2]])
        if np.abs(every[:, :2] - fewer).max() > 1e-3 * np.abs(every).max():
            raise AnalogonError("The solver's score of a candidate must not depend on the other candidates.")
        return _logarithms(every[roles.analogy, places])
    return score_exactly(batch.queries, items, roles.analogy, roles.candidate)


def fill_roles(roles: Roles, scores: Matrix, ranks: Ranks) -> None:
    """Fill in the premises and the answers, from the score of each candidate that has a role."""
    starts = np.searchsorted(roles.analogy, np.arange(len(roles.numbers)))

    def best(eligible: NDArray[np.bool_]) -> tuple[Rows, Matrix, Rows]:
        masked = np.where(eligible, scores, -np.inf)
        highest = np.maximum.reduceat(masked, starts)
        places = np.where(masked == highest[roles.analogy], np.arange(len(scores)), len(scores))
        at = np.minimum.reduceat(places, starts)
        return np.where(highest > -np.inf, roles.candidate[at], -1), highest, roles.role[at]

    for side, eligible in enumerate((roles.role == ANSWER, roles.role >= ANSWER)):
        ranks.answer[roles.numbers, side], ranks.answer_score[roles.numbers, side], _ = best(eligible)
    for column, bit in enumerate(PREMISES[: ranks.premises.shape[1]]):
        ranks.premises[roles.numbers, column], score, role = best(roles.role & bit > 0)
        ranks.premise_score[roles.numbers, column] = np.where(role & (ANSWER | bit - 1), -np.inf, score)


def count_premises(roles: Roles, gaps: Matrix, tied: NDArray[np.bool_], ranks: Ranks) -> None:
    """From each premise that is no answer: by how much it beats the best answer, and whether it ties."""
    analogy = roles.analogy[roles.role < ANSWER]
    for counted, into in ((tied | (gaps > 0), ranks.premises_above), (tied, ranks.premises_tied)):
        into[roles.numbers] = np.bincount(analogy[counted], minlength=len(roles.numbers))
