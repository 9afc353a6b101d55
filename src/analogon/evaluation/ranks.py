"""Ranking every analogy's answer against a pool, in memory that does not grow with the pool."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from analogon.data.analogies import AnalogySet
from analogon.errors import AnalogonError
from analogon.evaluation.counting import BLOCK, count_block, score_exactly, squared_lengths
from analogon.evaluation.outcomes import MARGIN, TOP, Ranks
from analogon.evaluation.queries import ANSWER, A, B, Batch, C, batches
from analogon.evaluation.space import Rows, Space
from analogon.progress import progress
from analogon.solvers.protocol import Matrix, Solver

type Vectors = NDArray[np.float32]


class _Tally(NamedTuple):
    analogy: Rows  # (counts,) within the batch
    bar: Matrix  # a candidate counts if it scores this or more
    skip: Rows  # rows that have a role; each count passes over skip[skip_from:skip_to]
    skip_from: Rows
    skip_to: Rows
    above: NDArray[np.int32]
    top: NDArray[np.int32]
    top_score: NDArray[np.float32]


def rank(
    analogies: AnalogySet, space: Space, solver: Solver, distractors: Vectors | None = None, kept: int = TOP
) -> Ranks:
    """Each answer against the real candidates in `space` or, if they are given, against `distractors`."""
    items = _read_only(space.vectors)
    pool = None if distractors is None else _read_only(distractors)
    if pool is not None and len(pool) and pool.shape[1] != items.shape[1]:
        raise AnalogonError(
            f"The encoder gave vectors of width {items.shape[1]} and of width {pool.shape[1]}."
        )
    ranks = Ranks.empty(len(analogies), kept)
    # Each thread does its own products and its own counting: BLAS's idle threads would spin beside them.
    blas = ThreadpoolController().select(user_api="blas")
    threads = max((library["num_threads"] for library in blas.info()), default=1)
    running: deque[Future[int]] = deque()
    with (
        blas.limit(limits=1),
        ThreadPoolExecutor(threads) as workers,
        progress("Ranking", len(analogies), "analogies") as bar,
    ):
        for batch in batches(analogies, space, solver, most=len(analogies) // (2 * threads) + 1):
            running.append(workers.submit(_rank_batch, batch, items, pool, ranks))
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


def _rank_batch(batch: Batch, items: Vectors, distractors: Vectors | None, ranks: Ranks) -> int:
    size = len(batch.numbers)
    without, with_premises = _score_roles(batch, items, ranks)
    # Where the best answer is a premise and another is not, the two bars differ, and each needs a count.
    twice = np.flatnonzero((without != with_premises) & (without > -np.inf))
    analogy = np.append(np.arange(size), twice)
    starts = np.searchsorted(batch.analogy, np.arange(size + 1))
    ends = starts[1:] if distractors is None else starts[:-1]
    blank = Ranks.empty(len(analogy), ranks.top.shape[1])
    bars = np.append(with_premises, without[twice]) - MARGIN
    above = np.zeros(len(analogy), np.int32)
    tally = _Tally(
        analogy, bars, batch.candidate, starts[analogy], ends[analogy], above, blank.top, blank.top_score
    )

    queries, pool = batch.queries, items if distractors is None else distractors
    probes, weights = queries.probes.astype(np.float32), queries.squared_weights.astype(np.float32)
    weighted = bool((weights != 1).any())
    cosines = np.empty((len(probes), BLOCK), np.float32)
    for start in range(0, len(pool), BLOCK):
        block = pool[start : start + BLOCK]
        products = np.matmul(probes, block.T, out=cosines[:, : len(block)])
        squares = weights @ np.square(block).T if weighted else squared_lengths(block)
        scales = np.divide(1, np.sqrt(squares), out=np.full_like(squares, np.nan), where=squares > 0)
        products *= scales[queries.weighting] if weighted else scales
        cosines[:, len(block) :] = np.nan
        count_block(queries, tally, cosines, block, start)

    ranks.above[batch.numbers] = above[:size, None]
    ranks.above[batch.numbers[twice], 0] = above[size:]
    ranks.top[batch.numbers], ranks.top_score[batch.numbers] = tally.top[:size], tally.top_score[:size]
    return size


def _score_roles(batch: Batch, items: Vectors, ranks: Ranks) -> tuple[Matrix, Matrix]:
    """Fill in the premises and the answers, and return the best answer's score without and with premises."""
    scores = score_exactly(batch.queries, items, batch.analogy, batch.candidate)
    starts = np.searchsorted(batch.analogy, np.arange(len(batch.numbers)))

    def best(eligible: NDArray[np.bool_]) -> tuple[Rows, Matrix, Rows]:
        masked = np.where(eligible, scores, -np.inf)
        highest = np.maximum.reduceat(masked, starts)
        at = np.minimum.reduceat(
            np.where(masked == highest[batch.analogy], np.arange(len(scores)), len(scores)), starts
        )
        return np.where(highest > -np.inf, batch.candidate[at], -1), highest, batch.role[at]

    ranks.answer[batch.numbers, 0], without, _ = best(batch.role == ANSWER)
    ranks.answer[batch.numbers, 1], with_premises, _ = best(batch.role >= ANSWER)
    ranks.answer_score[batch.numbers] = np.stack([without, with_premises], axis=1)
    for column, bit in enumerate((A, B, C)):
        ranks.premises[batch.numbers, column], score, role = best(batch.role & bit > 0)
        ranks.premise_score[batch.numbers, column] = np.where(role & (ANSWER | bit - 1), -np.inf, score)
    rival = (batch.role < ANSWER) & (scores >= with_premises[batch.analogy] - MARGIN)
    ranks.premises_above[batch.numbers] = np.add.reduceat(rival.astype(np.int32), starts)
    return without, with_premises
