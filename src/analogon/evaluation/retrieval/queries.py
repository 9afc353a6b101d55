"""Asking a solver about a set's analogies, while keeping the answers from it."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from analogon.data.analogies import AnalogySet, Relation
from analogon.data.wrong_pairs import wrong_pairs
from analogon.errors import AnalogonError
from analogon.evaluation.retrieval.space import Ragged, Rows, Space
from analogon.solvers.protocol import Formula, Matrix, Premises, Probes, Scoring, Solver, unit

# The roles that a candidate can have in an analogy: a, b and c, then the a and b that a wrong pair replaced.
PREMISES, ANSWER = (1, 2, 4, 8, 16), 32

_PROBES_A_BATCH = 384  # enough for the matrix product to run at full speed
_PROBES_TO_SHARE = 8192  # enough for a wrong pair to meet its own relation, which has the same probes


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


class Roles(NamedTuple):
    """Some analogies, and the candidates that have a role in each."""

    numbers: Rows  # within the set; under the wrong pair, plus the set's size
    analogy: Rows  # (roles,) into `numbers`, ascending
    candidate: Rows  # (roles,), ascending within an analogy
    role: Rows  # (roles,) bits


@dataclass(frozen=True)
class Batch:
    """Analogies that are ranked together."""

    roles: Roles
    queries: Queries
    scorers: list[Scorer]  # of a solver that scores for itself: the analogies' products with their probes


@dataclass(frozen=True)
class _Part:
    numbers: Rows
    probes: Probes
    roles: dict[int, tuple[Rows, Rows]]  # by its bit: candidates, and their analogies
    scorer: Scorer | None


class _Way(NamedTuple):
    """One way to ask a relation's analogies: with their own (a, b), or with the wrong one."""

    first: int  # the number of its first analogy
    given: Rows  # (pairs, 2): the texts that stand for each pair as (a, b)
    source: Rows  # (pairs,): the relation that they come from, and so do the examples


def batches(
    analogies: AnalogySet, space: Space, solver: Solver | Scoring, most: int, wrong: bool, pooled: bool
) -> Iterator[Batch]:
    """The analogies whose terms are known, in batches of about `most` or fewer.

    With `wrong`, each is also asked with its wrong pair. `pooled` batches are large, and share more probes.
    """
    parts: list[_Part] = []
    probes = count = 0
    for relation, ways in zip(analogies.relations, ways_of(analogies, space, wrong), strict=True):
        for part in _ask(analogies, relation, ways, space, solver, min(solver.batch, max(most, 4096))):
            parts.append(part)
            probes, count = probes + len(part.probes.vectors), count + len(part.numbers)
            if probes >= (_PROBES_TO_SHARE if pooled else _PROBES_A_BATCH) or count >= most:
                yield _join(parts, len(space.vectors), wrong)
                parts, probes, count = [], 0, 0
    if parts:
        yield _join(parts, len(space.vectors), wrong)


def ways_of(analogies: AnalogySet, space: Space, wrong: bool) -> Iterator[list[_Way]]:
    relations = analogies.relations
    stand_ins = wrong_pairs(analogies, space.row >= 0) if wrong else [None] * len(relations)
    for number, (relation, drawn) in enumerate(zip(relations, stand_ins, strict=True)):
        first = int(analogies.starts[number])
        ways = [_Way(first, relation.pairs.astype(np.int64), np.full(len(relation.pairs), number))]
        if drawn is not None:
            given = np.array([relations[source].pairs[row] for source, row in drawn.tolist()], np.int64)
            ways.append(_Way(first + len(analogies), given, drawn[:, 0]))
        yield ways


def _ask(
    analogies: AnalogySet,
    relation: Relation,
    ways: list[_Way],
    space: Space,
    solver: Solver | Scoring,
    most: int,
) -> Iterator[_Part]:
    rows = space.row[relation.pairs]  # (pairs, 2)
    answers, (left, right) = answer_rows(relation.accepted, space), relation.questions.T
    drawn = _drawn(space, relation, solver.drawn)
    for way in ways:
        given = space.row[way.given]
        known = askable(relation, way, space, answers)
        terms, term_of = np.unique([*given.T, rows[:, 0]], return_inverse=True)
        vectors, term_of = _shown(space, solver, terms), term_of.reshape(3, -1)
        for group, examples in _with_examples(analogies, relation, way, known, space, solver):
            for start in range(0, len(group), most):
                asked = group[start : start + most]
                premises = np.stack([*term_of[:2, left[asked]], term_of[2, right[asked]]])
                shown, abc = np.unique(premises, return_inverse=True)
                a, b, c = abc.reshape(3, -1)
                if isinstance(solver, Scoring):
                    scorer = partial(solver.checked, vectors[premises], examples)
                    probes = solver.probes(len(asked), vectors.shape[1])
                else:
                    scorer, probes = None, solver.probe(Premises(vectors[shown], a, b, c, examples, drawn))
                _check(probes, len(asked), vectors.shape[1])
                texts = [*way.given[left[asked]].T, relation.pairs[right[asked], 0]]
                texts += [] if way is ways[0] else [*relation.pairs[left[asked]].T]
                roles = dict(zip(PREMISES, map(space.variants.gather, texts), strict=False))
                yield _Part(way.first + asked, probes, roles | {ANSWER: answers.gather(right[asked])}, scorer)


def answer_rows(accepted: Sequence[Sequence[int]], space: Space) -> Ragged:
    """For each pair, the rows that count as one of its accepted texts."""
    texts, pair = Ragged.of(accepted).gather(np.arange(len(accepted)))
    rows, which = space.variants.gather(texts)
    return Ragged(np.searchsorted(pair[which], np.arange(len(accepted) + 1)), rows)


def askable(relation: Relation, way: _Way, space: Space, answers: Ragged) -> Rows:
    """The relation's analogies whose premises are known, and some answer."""
    rows, (left, right) = space.row[relation.pairs], relation.questions.T
    as_given = np.minimum(rows, space.row[way.given]).min(axis=1) >= 0
    return np.flatnonzero(as_given[left] & ((rows[:, 0] >= 0) & (np.diff(answers.starts) > 0))[right])


def _shown(space: Space, solver: Solver | Scoring, rows: Rows) -> Matrix:
    return space.vectors[rows].astype(np.float64) if solver.raw else unit(space.vectors[rows])


def _drawn(space: Space, relation: Relation, count: int) -> Matrix:
    """Blind to the relation's texts, or the draw would tell something of d."""
    rng, size = np.random.default_rng(zlib.crc32(relation.name.encode())), len(space.vectors)
    vectors = unit(space.vectors[np.sort(rng.choice(size, min(count, size), replace=False))])
    return vectors[vectors.any(axis=1)]


def _with_examples(
    analogies: AnalogySet, relation: Relation, way: _Way, asked: Rows, space: Space, solver: Solver | Scoring
) -> Iterator[tuple[Rows, Matrix]]:
    """Groups of analogies, each with the pairs that the solver may fit on for it."""
    if solver.examples == "none":
        yield asked, np.empty((0, 2, space.vectors.shape[1]))
        return
    left, right = relation.questions.T
    for source, own in grouped(asked, way.source[left[asked]]):
        pairs = space.row[analogies.relations[source].pairs]
        pairs = np.unique(pairs[pairs.min(axis=1) >= 0], axis=0)
        examples = _shown(space, solver, pairs)
        if solver.examples == "all":
            yield own, examples
            continue
        places = {(c, d): place for place, (c, d) in enumerate(pairs.tolist())}
        held_out = np.array([places.get((c, d), -1) for c, d in space.row[relation.pairs].tolist()])
        for place, group in grouped(own, held_out[right[own]]):
            yield group, examples[np.arange(len(pairs)) != place]


def grouped(values: Rows, keys: Rows) -> Iterator[tuple[int, Rows]]:
    order = np.argsort(keys, kind="stable")
    distinct, starts = np.unique(keys[order], return_index=True)
    return zip(distinct.tolist(), np.split(values[order], starts[1:]), strict=False)


def _check(probes: Probes, analogies: int, width: int) -> None:
    """Compiled code checks no bounds, and a user's solver may have made these."""
    shapes = (probes.vectors.shape[1:], probes.rows.shape, probes.coefficients.shape)
    fits = shapes == ((width,), (analogies, 3), (analogies, 2))
    if not (fits and 0 <= probes.rows.min() <= probes.rows.max() < len(probes.vectors)):
        raise AnalogonError(f"The solver's probes do not fit {analogies} analogies of width {width}.")
    if not (np.isfinite(probes.vectors).all() and np.isfinite(probes.coefficients).all()):
        raise AnalogonError("The solver returned NaN or infinity.")


def merged(parts: Sequence[tuple[Rows, dict[int, tuple[Rows, Rows]]]], candidates: int) -> Roles:
    """A part has its analogies' numbers and, by a role's bit, candidates and their analogies."""
    firsts = np.cumsum([0, *(len(numbers) for numbers, _ in parts)])
    listed = [
        ((first + owner) * candidates + rows, np.full(len(rows), bit))
        for first, (_, roles) in zip(firsts, parts, strict=False)
        for bit, (rows, owner) in roles.items()
    ]
    codes, bits = map(np.concatenate, zip(*listed, strict=True))
    order = np.argsort(codes, kind="stable")
    starts = np.flatnonzero(np.diff(codes[order], prepend=-1))
    analogy, candidate = np.divmod(codes[order][starts], candidates)
    numbers = np.concatenate([numbers for numbers, _ in parts])
    return Roles(numbers, analogy, candidate, np.bitwise_or.reduceat(bits[order], starts))


def _join(parts: Sequence[_Part], candidates: int, may_repeat: bool) -> Batch:
    queries, scorers = _queries([part.probes for part in parts]), [p.scorer for p in parts if p.scorer]
    queries = _without_repeats(queries) if may_repeat and not scorers else queries
    return Batch(merged([(part.numbers, part.roles) for part in parts], candidates), queries, scorers)


def _without_repeats(queries: Queries) -> Queries:
    """Each distinct probe once, so that its products with the candidates are made once."""
    bias = np.full(len(queries.probes), np.inf)
    if queries.formula == Formula.LIKELY:
        bias[queries.rows[:, 0]] = queries.coefficients[:, 0]
    weights = [row.tobytes() for row in queries.squared_weights]
    first: dict[tuple, int] = {}
    keys = zip(
        map(np.ndarray.tobytes, queries.probes), queries.weighting.tolist(), bias.tolist(), strict=True
    )
    same = [first.setdefault((probe, weights[w], k), at) for at, (probe, w, k) in enumerate(keys)]
    kept, place = np.unique(same, return_inverse=True)
    rows = place[queries.rows].astype(np.int32)
    return queries._replace(probes=queries.probes[kept], rows=rows, weighting=queries.weighting[kept])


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
