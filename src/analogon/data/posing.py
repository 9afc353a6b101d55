"""Analogies as a generator is asked them: with worked examples, or with the pair of another relation."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from analogon.data.analogies import AnalogySet
from analogon.data.sample import Analogy, spell_out
from analogon.data.wrong_pairs import wrong_pairs


@dataclass(frozen=True)
class Posing:
    analogies: AnalogySet
    seed: int
    shots: int = 0
    is_wrong: bool = False

    @cached_property
    def _drawn(self) -> list[NDArray[np.intp] | None]:
        return wrong_pairs(self.analogies)

    def askable(self, numbers: NDArray[np.int64]) -> NDArray[np.int64]:
        """Those that have a wrong pair, if they need one."""
        has = np.array([each is not None for each in self._drawn]) if self.is_wrong else None
        return numbers if has is None else numbers[has[self._owners(numbers)]]

    def __call__(self, numbers: NDArray[np.int64]) -> list[Analogy]:
        spelled, posed = spell_out(self.analogies, numbers), []
        if not (self.shots or self.is_wrong):
            return spelled
        for number, owner, analogy in zip(numbers.tolist(), self._owners(numbers), spelled, strict=True):
            place = np.array([number - self.analogies.starts[owner]])
            source, row = owner, self.analogies.relations[owner].questions_at(place)[0, 0]
            if self.is_wrong and (drawn := self._drawn[owner]) is not None:
                source, row = drawn[row]
            a, b = self._pair(source, row)
            asked = replace(analogy, a=a, b=b)
            posed.append(
                replace(asked, examples=(*islice(self._examples(source, asked, number), self.shots),))
            )
        return posed

    def _owners(self, numbers: NDArray[np.int64]) -> NDArray[np.intp]:
        return np.searchsorted(self.analogies.starts, numbers, "right") - 1

    def _pair(self, relation: int, row: int) -> tuple[str, str]:
        first, second = self.analogies.relations[relation].pairs[row]
        return self.analogies.texts[first], self.analogies.texts[second]

    def _examples(self, relation: int, asked: Analogy, number: int) -> Iterator[tuple[str, str]]:
        """The relation's other pairs, in a seeded order, but for those in which c or a right answer stands."""
        secret = "|".join(re.escape(text.casefold()) for text in (asked.c, *asked.accepted))
        holds, seen = re.compile(rf"(?<![a-z])(?:{secret})(?![a-z])").search, {(asked.a, asked.b)}
        for row in np.random.default_rng([self.seed, number]).permutation(
            len(self.analogies.relations[relation].pairs)
        ):
            if (pair := self._pair(relation, row)) not in seen and not any(holds(t.casefold()) for t in pair):
                seen.add(pair)
                yield pair
