"""The draw behind the `wrong_pair` control: each (a, b) gives way to a pair of another relation of its split."""

import zlib

import numpy as np
from numpy.typing import NDArray

from analogon.data.analogies import AnalogySet

_DRAWS = 8  # for each pair, of which the first that is no pair of its own relation is taken


def wrong_pairs(
    analogies: AnalogySet, known: NDArray[np.bool_] | None = None
) -> list[NDArray[np.intp] | None]:
    """For each relation, (pairs, 2): the relation and its row that stand in for each of its pairs.

    None where its split has no other relation. A relation's draw is the same whichever splits are chosen.
    `known` marks the texts that a system can read: a pair with another is taken only if no draw is better.
    """
    drawn: list[NDArray[np.intp] | None] = []
    sizes = np.array([len(relation.pairs) for relation in analogies.relations])
    splits, starts = np.array([relation.split for relation in analogies.relations]), np.cumsum(sizes) - sizes
    pairs = np.concatenate([r.pairs for r in analogies.relations]).astype(np.int64)
    codes = pairs @ [len(analogies.texts), 1]
    is_unread = np.zeros(len(pairs), bool) if known is None else ~known[pairs].all(axis=1)
    for number, relation in enumerate(analogies.relations):
        others = np.setdiff1d(np.flatnonzero(splits == relation.split), [number])
        if not len(others):
            drawn.append(None)
            continue
        random = np.random.default_rng(zlib.crc32(relation.name.encode()))
        source = random.choice(others, (len(relation.pairs), _DRAWS))
        row = random.integers(sizes[source])
        is_own = np.isin(codes[starts[source] + row], codes[starts[number] : starts[number] + sizes[number]])
        taken = (2 * is_own + is_unread[starts[source] + row]).argmin(axis=1)
        drawn.append(np.stack([source, row], axis=2)[np.arange(len(row)), taken])
    return drawn
