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


def sample(analogies: AnalogySet, size: int | None, seed: int) -> NDArray[np.int64]:
    """The numbers of `size` analogies, in order. Relations take turns, so a sample holds any smaller one."""
    if size is None or size >= len(analogies):
        return np.arange(len(analogies))
    turns = []
    for relation in analogies.relations:
        random = np.random.default_rng([seed, zlib.crc32(relation.name.encode())])
        turns.append(random.permutation(len(relation)) + random.random())
    return np.sort(np.argsort(np.concatenate(turns), kind="stable")[:size])


def spell_out(analogies: AnalogySet, numbers: NDArray[np.int64]) -> list[Analogy]:
    """The analogies with these numbers, which ascend."""
    texts, spelled, start = analogies.texts, [], 0
    for relation in analogies.relations:
        first, last = np.searchsorted(numbers, [start, start + len(relation)])
        pairs = [(texts[left], texts[right]) for left, right in relation.pairs.tolist()]
        accepted = [tuple(texts[text] for text in each) for each in relation.accepted]
        for example, question in relation.questions[numbers[first:last] - start].tolist():
            spelled.append(Analogy(relation.name, *pairs[example], pairs[question][0], accepted[question]))
        start += len(relation)
    return spelled
