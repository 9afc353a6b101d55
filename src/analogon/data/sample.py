"""A seeded sample of a set's analogies, and the texts of chosen analogies."""

import zlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from analogon.data.analogies import AnalogySet


@dataclass(frozen=True)
class Analogy:
    relation: str
    a: str
    b: str
    c: str
    accepted: tuple[str, ...]  # d first
    examples: tuple[tuple[str, str], ...] = ()  # other pairs that stand as a and b do


def sample(analogies: AnalogySet, size: int | None, seed: int) -> NDArray[np.int64]:
    """The numbers of `size` analogies, in order. Relations take turns, so a sample holds any smaller one."""
    if size is None or size >= len(analogies):
        return np.arange(len(analogies))
    numbers, turns = [], []
    for relation, start in zip(analogies.relations, analogies.starts[:-1], strict=True):
        random = np.random.default_rng([seed, zlib.crc32(relation.name.encode())])
        # Stored answers follow this shuffle. Only its first `size` turns can be drawn, so only they are sorted.
        order = np.arange(len(relation), dtype=np.min_scalar_type(len(relation)))
        random.shuffle(order)
        early = np.flatnonzero(order < size)
        numbers.append(start + early)
        turns.append(order[early].astype(np.float64) + random.random())
    return np.sort(np.concatenate(numbers)[np.argsort(np.concatenate(turns), kind="stable")[:size]])


def spell_out(analogies: AnalogySet, numbers: NDArray[np.int64]) -> list[Analogy]:
    """The analogies with these numbers, which ascend."""
    texts, spelled = analogies.texts, []
    owners = np.searchsorted(analogies.starts, numbers, "right") - 1
    for owner, first, count in zip(*np.unique(owners, return_index=True, return_counts=True), strict=True):
        relation = analogies.relations[owner]
        questions = relation.questions_at(numbers[first : first + count] - analogies.starts[owner])
        used = np.unique(questions).tolist()
        pairs = {pair: [texts[text] for text in relation.pairs[pair].tolist()] for pair in used}
        accepted = {pair: tuple(texts[text] for text in relation.accepted[pair]) for pair in used}
        for example, question in questions.tolist():
            (a, b), (c, _) = pairs[example], pairs[question]
            spelled.append(Analogy(relation.name, a, b, c, accepted[question]))
    return spelled
