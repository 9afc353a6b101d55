"""The blind ceiling: the best score that any function of c alone could get."""

import numpy as np
from numpy.typing import NDArray

from analogon.data.analogies import AnalogySet, Relation
from analogon.evaluation.intervals import groups


def blind_ceiling(
    analogies: AnalogySet, numbers: NDArray[np.integer] | None = None
) -> dict[tuple[str, str], float | None]:
    """By the level and name of each of `groups`, in their order. None for a group with no analogy.

    `numbers`, which ascend, are the analogies that count. Each group has its own best answer for each c.
    """
    asked = analogies if numbers is None else analogies.only(numbers)
    hits = [_hits(relation) for relation in asked.relations]
    ceilings: dict[tuple[str, str], float | None] = {}
    for level, name, members in groups(asked):
        n = sum(len(asked.relations[i]) for i in members)
        ceilings[level, name] = _most(np.hstack([hits[i] for i in members])) / n if n else None
    return ceilings


def _hits(relation: Relation) -> NDArray[np.int64]:
    """(3, accepted answers of all pairs): a c, an answer, and how many analogies ask for that pair."""
    pairs = len(relation.pairs)
    listed = relation.listed
    times = np.full(pairs, pairs - 1) if listed is None else np.bincount(listed[:, 1], minlength=pairs)
    counts = list(map(len, relation.accepted))
    answers = [*each for each in relation.accepted]
    return np.array([relation.pairs[:, 0].repeat(counts), answers, times.repeat(counts)], dtype=np.int64)


def _most(hits: NDArray[np.int64]) -> int:
    """How many analogies are right if each c gets its best answer."""
    c, answer, times = hits
    width = answer.max() + 1
    couples, couple = np.unique(c * width + answer, return_inverse=True)
    firsts = np.unique(couples // width, return_index=True)[1]
    return int(np.maximum.reduceat(np.bincount(couple, times), firsts).sum())
