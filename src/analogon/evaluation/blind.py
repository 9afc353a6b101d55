"""The blind ceiling: the best score that any function of c alone could get."""

import numpy as np
from numpy.typing import NDArray

from analogon.data.analogies import AnalogySet, Relation
from analogon.evaluation.intervals import groups


def blind_ceiling(
    analogies: AnalogySet, numbers: NDArray[np.integer] | None = None, macro: bool = False
) -> dict[tuple[str, str], float | None]:
    """By the level and name of each of `groups`, in their order. None for a group with no analogy.

    `numbers`, which ascend, are the analogies that count. Each group has its own best answer for each c.
    `macro` weighs the relations equally.
    """
    asked = analogies if numbers is None else analogies.only(numbers)
    hits = [_hits(relation) for relation in asked.relations]
    ceilings: dict[tuple[str, str], float | None] = {}
    for level, name, members in groups(asked):
        own = {i: 1 / len(asked.relations[i]) if macro else 1 for i in members if len(asked.relations[i])}
        if not own:
            ceilings[level, name] = None
            continue
        c, answer, _ = np.hstack([hits[i] for i in own])
        weights = np.concatenate([hits[i][2] * weight for i, weight in own.items()])
        total = sum(len(asked.relations[i]) * weight for i, weight in own.items())
        ceilings[level, name] = round(_most(c, answer, weights) / total, 12)
    return ceilings


def _hits(relation: Relation) -> NDArray[np.int64]:
    """(3, accepted answers of all pairs): a c, an answer, and how many analogies ask for that pair."""
    pairs = len(relation.pairs)
    listed = relation.listed
    times = np.full(pairs, pairs - 1) if listed is None else np.bincount(listed[:, 1], minlength=pairs)
    counts = list(map(len, relation.accepted))
    answers = [*each for each in relation.accepted]
    return np.array([relation.pairs[:, 0].repeat(counts), answers, times.repeat(counts)], dtype=np.int64)


def _most(c: NDArray[np.int64], answer: NDArray[np.int64], times: NDArray) -> float:
    """How many analogies are right if each c gets its best answer."""
    width = answer.max() + 1
    couples, couple = np.unique(c * width + answer, return_inverse=True)
    firsts = np.unique(couples // width, return_index=True)[1]
    return float(np.maximum.reduceat(np.bincount(couple, times), firsts).sum())
