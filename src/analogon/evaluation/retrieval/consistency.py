"""How parallel a relation's offsets are: PCS and OCS (Fournier, Dupoux and Dunbar 2020)."""

import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analogon.data.analogies import AnalogySet, Relation
from analogon.errors import listed
from analogon.evaluation.intervals import by_relation, groups
from analogon.evaluation.retrieval.outcomes import combine
from analogon.evaluation.retrieval.ranks import rank
from analogon.evaluation.retrieval.space import Rows, Space
from analogon.notes import note
from analogon.solvers.arithmetic import nearest_c
from analogon.solvers.protocol import Matrix, Solver, unit

SHUFFLES = 50
MOST_PAIRS = 1000  # the work grows with their square, so a larger relation is sampled


def consistency_rows(analogies: AnalogySet, space: Space) -> list[dict[str, Any]]:
    """Each relation's scores, and their means by category and overall. `n` counts pairs."""
    scores, without = [], []
    for relation, nearest in zip(analogies.relations, _nearest_is_b(analogies, space), strict=True):
        rows = space.row[relation.pairs]
        known = (rows >= 0).all(axis=1)
        rows = rows[known]
        rng = np.random.default_rng(zlib.crc32(relation.name.encode()))
        first, second = (rows if len(rows) <= MOST_PAIRS else rng.choice(rows, MOST_PAIRS, replace=False)).T
        pcs, ocs = offset_consistency(unit(space.vectors[first]), unit(space.vectors[second]), second, rng)
        if pcs is None and ocs is not None:
            without.append(relation.name)
        is_b = float(nearest[known].mean()) if len(rows) else None
        counts = {"n": len(rows), "skipped": int((~known).sum())}
        scores.append(counts | {"pcs": pcs, "ocs": ocs, "nearest_is_b": is_b})

    if without:
        count, names = len(without), listed(without)
        note(f"{count:,} relation(s) have no PCS, as one answer covers over half their pairs: {names}.")

    def row(level: str, group: str, relations: list[int]) -> dict[str, Any]:
        found = {key: [scores[r][key] for r in relations if scores[r][key] is not None] for key in scores[0]}
        totals = {name: sum(found.pop(name)) for name in ("n", "skipped")}  # type: ignore[arg-type]
        means = {name: float(np.mean(values)) if values else None for name, values in found.items()}  # type: ignore[arg-type]
        return {"level": level, "group": group, **totals, **means}

    return [row(*group) for group in groups(analogies)]


def offset_consistency(
    first: Matrix, second: Matrix, answers: Rows, rng: np.random.Generator
) -> tuple[float | None, float | None]:
    """PCS and OCS of the pairs (first, second). `answers` tells which second texts are the same."""
    if len(first) < 2:
        return None, None
    upper = np.triu(np.ones((len(first), len(first)), bool), k=1)

    def cosines(order: NDArray[np.integer]) -> Matrix:
        offsets = unit(second[order] - first)
        return np.sort((offsets @ offsets.T)[upper])

    true = cosines(np.arange(len(first)))
    if 2 * np.unique(answers, return_counts=True)[1].max() > len(answers):
        return None, float(true.mean())
    areas = [_area_under_roc(true, cosines(mismatch(answers, rng))) for _ in range(SHUFFLES)]
    return float(np.mean(areas)), float(true.mean())


def mismatch(answers: Rows, rng: np.random.Generator) -> Rows:
    """A shuffle that gives no pair its own answer's text. No answer may cover over half the pairs."""
    order = rng.permutation(len(answers))
    for i in np.flatnonzero(answers[order] == answers):
        if answers[order[i]] == answers[i]:
            j = rng.choice(np.flatnonzero((answers != answers[i]) & (answers[order] != answers[i])))
            order[[i, j]] = order[[j, i]]
    return order


def _area_under_roc(positives: Matrix, sorted_negatives: Matrix) -> float:
    below = np.add(*(np.searchsorted(sorted_negatives, positives, side) for side in ("left", "right")))
    return float(below.mean() / (2 * len(sorted_negatives)))


def _nearest_is_b(analogies: AnalogySet, space: Space) -> list[NDArray[np.bool_]]:
    """For each pair, whether b is the candidate nearest to a: the analogy a : a :: a : b, by `nearest-c`."""

    def reflexive(relation: Relation) -> Relation:
        a, own = relation.pairs[:, :1], np.arange(len(relation.pairs), dtype=np.int32)
        pairs = np.concatenate([np.hstack([a, a]), relation.pairs])
        accepted = (*map(tuple, a.tolist()), *relation.accepted)
        return Relation(relation.name, "", "", pairs, accepted, np.stack([own, own + len(own)], axis=1))

    asked = AnalogySet(analogies.texts, tuple(map(reflexive, analogies.relations)))
    outcomes = combine(rank(asked, space, Solver(nearest_c)), None, keep_premises=False)
    return by_relation(asked, outcomes.rank == 1)
