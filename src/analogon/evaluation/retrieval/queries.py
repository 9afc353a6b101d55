"""Asking a solver about a set's analogies, while keeping the answers from it."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from analogon.data.analogies import AnalogySet, Relation
from analogon.errors import AnalogonError
from analogon.evaluation.retrieval.space import Ragged, Rows, Space
from analogon.solvers.protocol import Examples, Formula, Matrix, Premises, Probes, Scoring, Solver, unit

A, B, C, ANSWER = 1, 2, 4, 8  # the roles that a candidate can have in an analogy

_PROBES_A_BATCH = 384  # enough for the matrix product to run at full speed


type Scorer = Callable[[Matrix], Matrix]  # from unit candidates to (analogies, candidates)


class Queries(NamedTuple):
    """Probes as the compiled code takes them."""

    formula: int
    probes: Matrix  # (probes, width), times their weights
    rows: NDArray[np.int32]  # (analogies, 3)
    coefficients: Matrix  # (analogies, 2)
    squared_weights: Matrix  # (weightings, width)
    weighting: NDArray[np.int32]  # (probes,)
    gain: Matrix  # (analogies,): by how much the probes' lengths and coefficients scale an error in a product


@dataclass(frozen=True)
class Batch:
    """Analogies that are ranked together, and the candidates that have a role in each."""

    numbers: Rows  # within the set
    queries: Queries
    analogy: Rows  # (roles,) into `numbers`, ascending
    candidate: Rows  # (roles,), ascending within an analogy
    role: Rows  # (roles,) bits
    scorers: list[Scorer]  # of a solver that scores for itself: the analogies' products with their probes


@dataclass(frozen=True)
class _Part:
    numbers: Rows
    probes: Probes
    roles: list[tuple[Rows, Rows]]  # for a, b, c and the answers: candidates, and their analogies
    scorer: Scorer | None


def batches(analogies: AnalogySet, space: Space, solver: Solver | Scoring, most: int) -> Iterator[Batch]:
    """The analogies whose terms are known, in batches of about `most` or fewer."""
    parts: list[_Part] = []
    first = probes = count = 0
    for relation in analogies.relations:
        for part in _ask(relation, first, space, solver, min(solver.batch, max(most, 4096))):
            parts.append(part)
            probes, count = probes + len(part.probes.vectors), count + len(part.numbers)
            if probes >= _PROBES_A_BATCH or count >= most:
                yield _join(parts, len(space.vectors))
                parts, probes, count = [], 0, 0
        first += len(relation)
    if parts:
        yield _join(parts, len(space.vectors))


def _ask(relation: Relation, first: int, space: Space, solver: Solver | Scoring, most: int) -> Iterator:
    rows = space.row[relation.pairs]  # (pairs, 2)
    accepted, pair = Ragged.of(relation.accepted).gather(np.arange(len(rows)))
    answer_rows, which = space.variants.gather(accepted)
    answers = Ragged(np.searchsorted(pair[which], np.arange(len(rows) + 1)), answer_rows)

    left, right = relation.questions.T
    whole = rows.min(axis=1) >= 0
    known = np.flatnonzero(whole[left] & (rows[right, 0] >= 0) & (np.diff(answers.starts)[right] > 0))
    if not len(known):
        return
    terms, term_of = np.unique(rows, return_inverse=True)
    vectors = space.vectors[terms].astype(np.float64) if solver.raw else unit(space.vectors[terms])
    term_of, drawn = term_of.reshape(-1, 2), _drawn(space, relation, solver.drawn)

    for group, examples in _with_examples(solver.examples, known, right, term_of, whole, vectors):
        for start in range(0, len(group), most):
            asked = group[start : start + most]
            premises = np.stack([*term_of[left[asked]].T, term_of[right[asked], 0]])
            shown, abc = np.unique(premises, return_inverse=True)
            a, b, c = abc.reshape(3, -1)
            if isinstance(solver, Scoring):
                scorer = partial(solver.checked, vectors[premises], examples)
                probes = solver.probes(len(asked), vectors.shape[1])
            else:
                scorer, probes = None, solver.probe(Premises(vectors[shown], a, b, c, examples, drawn))
            _check(probes, len(asked), vectors.shape[1])
            roles = [space.variants.gather(texts) for texts in relation.quadruples[asked, :3].T]
            yield _Part(first + asked, probes, [*roles, answers.gather(right[asked])], scorer)


def _drawn(space: Space, relation: Relation, count: int) -> Matrix:
    """Blind to the relation's texts, or the draw would tell something of d."""
    rng, size = np.random.default_rng(zlib.crc32(relation.name.encode())), len(space.vectors)
    vectors = unit(space.vectors[np.sort(rng.choice(size, min(count, size), replace=False))])
    return vectors[vectors.any(axis=1)]


def _with_examples(
    wanted: Examples, known: Rows, right: Rows, term_of: Rows, whole: NDArray[np.bool_], vectors: Matrix
) -> Iterator[tuple[Rows, Matrix]]:
    """Groups of analogies, each with the pairs that the solver may fit on for it."""
    if wanted == "none":
        yield known, vectors[term_of[:0]]
        return
    unique = np.unique(term_of[whole], axis=0)
    if wanted == "all":
        yield known, vectors[unique]
        return
    known = known[np.argsort(right[known], kind="stable")]
    for group in np.split(known, np.flatnonzero(np.diff(right[known])) + 1):
        yield group, vectors[unique[(unique != term_of[right[group[0]]]).any(axis=1)]]


def _check(probes: Probes, analogies: int, width: int) -> None:
    """Compiled code checks no bounds, and a user's solver may have made these."""
    shapes = (probes.vectors.shape[1:], probes.rows.shape, probes.coefficients.shape)
    fits = shapes == ((width,), (analogies, 3), (analogies, 2))
    if not (fits and 0 <= probes.rows.min() <= probes.rows.max() < len(probes.vectors)):
        raise AnalogonError(f"The solver's probes do not fit {analogies} analogies of width {width}.")
    if not (np.isfinite(probes.vectors).all() and np.isfinite(probes.coefficients).all()):
        raise AnalogonError("The solver returned NaN or infinity.")


def _join(parts: Sequence[_Part], candidates: int) -> Batch:
    firsts = np.cumsum([0, *(len(part.numbers) for part in parts)])
    listed = [
        ((first + owner) * candidates + rows, np.full(len(rows), bit))
        for first, part in zip(firsts, parts, strict=False)
        for bit, (rows, owner) in zip((A, B, C, ANSWER), part.roles, strict=True)
    ]
    codes, bits = map(np.concatenate, zip(*listed, strict=True))
    order = np.argsort(codes, kind="stable")
    starts = np.flatnonzero(np.diff(codes[order], prepend=-1))
    analogy, candidate = np.divmod(codes[order][starts], candidates)
    numbers = np.concatenate([part.numbers for part in parts])
    queries, scorers = _queries([part.probes for part in parts]), [p.scorer for p in parts if p.scorer]
    return Batch(numbers, queries, analogy, candidate, np.bitwise_or.reduceat(bits[order], starts), scorers)


def _queries(parts: Sequence[Probes]) -> Queries:
    formula, width = parts[0].formula, parts[0].vectors.shape[1]
    if any(part.formula != formula for part in parts):
        raise AnalogonError("A solver must use one formula for all analogies.")
    firsts = np.cumsum([0, *(len(part.vectors) for part in parts)])
    rows = np.concatenate([first + part.rows for first, part in zip(firsts, parts, strict=False)])
    coefficients = np.concatenate([part.coefficients for part in parts], dtype=np.float64)
    vectors = np.concatenate([part.vectors for part in parts], dtype=np.float64)

    gain = np.ones(len(rows))
    if formula == Formula.SUM:
        gain = (np.abs(coefficients) * np.linalg.norm(vectors, axis=1)[rows[:, :2]]).sum(axis=1).clip(min=1)
    if formula == Formula.LIKELY:  # the steepest slope of σ is a quarter
        gain = 2 + np.linalg.norm(vectors, axis=1)[rows[:, 0]] / 4

    weights, weighting = np.ones((1, width)), np.zeros(len(vectors), np.int64)
    if any(part.weights is not None for part in parts):
        scaled = [np.ones(width) if p.weights is None else p.weights / p.weights.max() for p in parts]
        weights = np.stack(scaled)
        weighting = np.repeat(np.arange(len(parts)), np.diff(firsts))
        vectors *= weights[weighting]
    rows, coefficients = np.ascontiguousarray(rows, dtype=np.int32), np.ascontiguousarray(coefficients)
    return Queries(int(formula), vectors, rows, coefficients, weights**2, weighting.astype(np.int32), gain)
