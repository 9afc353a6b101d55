"""Which distinct pairs a set's analogies are made from, and so which of them are linked."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from analogon.data.analogies import AnalogySet

type Floats = NDArray[np.float64]
type Numbers = NDArray[np.intp]


@dataclass(frozen=True)
class Links:
    """What questions have in common. Equal numbers in a row of `labels` mark the same thing."""

    labels: Numbers  # (4, questions): the pair (a, b), the pair (c, d), the two in order, and in any order

    @classmethod
    def of(cls, sides: Numbers) -> Links:
        return cls(np.array([*sides, _labels(*sides), _labels(np.minimum(*sides), np.maximum(*sides))]))

    def take(self, questions: Numbers) -> Links:
        labels = self.labels.take(questions, axis=1)
        lowest = labels.min(axis=1, keepdims=True)
        lowest[:2] = lowest[:2].min()
        return Links(labels - lowest)

    def sums(self, values: Floats) -> Floats:
        """(4, questions): for each question, the sum of `values` over the questions that are linked to it.

        The links are: being the same question, having its (a, b), having its (c, d), and sharing any pair.
        `values` is one row for all four, or a row for each.
        """
        first, second, ordered, unordered = self.labels
        rows = values if values.ndim == 2 else [values] * 4
        pairs = self.labels[:2].max() + 1
        two = first != second
        by_pair = np.bincount(first, rows[3], pairs) + np.bincount(second, rows[3] * two, pairs)
        # What shares both pairs is met twice.
        twice = np.bincount(unordered, rows[3])[unordered]
        simple = [np.bincount(at, row)[at] for at, row in zip((ordered, first, second), rows, strict=False)]
        return np.array([*simple, by_pair[first] + two * (by_pair[second] - twice)])


@dataclass(frozen=True)
class Questions:
    """A value for each distinct question of each relation, relation by relation."""

    relation: Numbers
    times: Numbers  # how many analogies ask it
    values: Floats  # their mean
    within: Links  # no link reaches from one relation to another
    across: Links  # a pair is the same under any relation's name

    def __len__(self) -> int:
        return len(self.relation)

    def take(self, questions: Numbers) -> Questions:
        links = self.within.take(questions), self.across.take(questions)
        return Questions(self.relation[questions], self.times[questions], self.values[questions], *links)


@dataclass(frozen=True)
class Design:
    """The distinct pairs of a set. Work and memory follow the analogies that are asked about."""

    analogies: AnalogySet
    starts: Numbers  # (relations,): where each one's rows begin in `pairs`
    pairs: Numbers  # (rows of all relations,): rows with the same two texts have the same number

    @classmethod
    def of(cls, analogies: AnalogySet) -> Design:
        sizes = np.array([len(relation.pairs) for relation in analogies.relations])
        texts = np.concatenate([relation.pairs for relation in analogies.relations]).astype(np.intp)
        return cls(analogies, np.cumsum(sizes) - sizes, _labels(*texts.T))

    def sides(self, numbers: Numbers) -> Numbers:
        """(2, analogies): the pairs (a, b) and (c, d) of the analogies with these ascending numbers."""
        starts = self.analogies.starts
        parts = np.split(numbers, np.searchsorted(numbers, starts[1:-1]))
        each = zip(self.analogies.relations, parts, starts, self.starts, strict=False)
        return self.pairs[np.hstack([r.questions_at(part - first).T + row for r, part, first, row in each])]

    def questions(self, numbers: Numbers, values: NDArray) -> Questions:
        """The distinct questions among some analogies, given their ascending numbers and their values."""
        asked, question = self._all if len(numbers) == len(self.analogies) else self._distinct(numbers)
        return replace(asked, values=np.bincount(question, values) / asked.times)

    @cached_property
    def _all(self) -> tuple[Questions, Numbers]:
        return self._distinct(np.arange(len(self.analogies)))

    def _distinct(self, numbers: Numbers) -> tuple[Questions, Numbers]:
        """The questions, still without values, and the one that each analogy asks."""
        sides = self.sides(numbers)
        relation = np.searchsorted(self.analogies.starts, numbers, side="right") - 1
        own = _labels(np.tile(relation, 2), sides.ravel()).reshape(2, -1)
        question = _labels(*own)
        times = np.bincount(question)
        one = np.empty_like(times)
        one[question] = np.arange(len(question))
        links = Links.of(own[:, one]), Links.of(sides[:, one])
        return Questions(relation[one], times, np.zeros(len(one)), *links), question


def _labels(major: Numbers, minor: Numbers) -> Numbers:
    """Numbers from 0 for the distinct couples, in their sorted order."""
    return np.unique(major * (minor.max(initial=0) + 1) + minor, return_inverse=True)[1]
