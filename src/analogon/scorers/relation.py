"""The choice whose relation, as a causal model holds it when about to name it, is most like that of (a, b)."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analogon.digests import digest
from analogon.encoders.ngrams import Hashed
from analogon.kinds import Place
from analogon.scorers.perplexity import Perplexity
from analogon.scorers.protocol import Asked, Pair, Raw, Scorer
from analogon.settings import about
lazy from analogon.scorers.pair_states import PairStates, load_pair_states

# Model-written: the prompt, and after a blank line the pairs by which states are standardised.
WORDS = Path(__file__).with_name("relation.txt")
# These were chosen on questions that hold no pair of Google's, of BATS's or of a test split.
WEIGHTS = frozendict(forward=0.4, backward=0.4, spelling=0.2)  # of each part's cosine in a score
OF_FIRST = 0.3  # the share of the first text's state that is taken off the second's

type Vector = NDArray[np.float32]


class Relation(Perplexity):
    """It has the same default precision, and the same note on unknown tokens."""

    names = ("a causal model that compares relations",)
    offers, lowest_wins, patience = "relation", False, 2
    depth: float = about(0.625, "The share of a model's layers that a pair passes through", gt=0, le=1)

    @classmethod
    def claims(cls, name: str, settings: Mapping[str, Any]) -> bool:
        return settings.get("method") == cls.offers

    def keyed(self) -> dict[str, Any]:
        return super().keyed() | {"depth": self.depth, "prompt": digest(WORDS)[:8]}

    def tokens(self, choices: float, length: float) -> float:
        """Each pair is half an analogy, and is read both ways."""
        return self.depth * (choices + 1) * (length + 2)

    def parts(self, place: Place) -> Parts:
        return Parts(load_pair_states(place, self.precision or "float32", self.trusted, prompt(), self.depth))

    def load(self, place: Place) -> Scorer:
        return Comparing(
            self.parts(place), _known(place.weights, place.device, *self.signature(place).values())
        )


@cache
def _words() -> list[str]:
    return WORDS.read_text(encoding="utf-8").split("\n\n")


def prompt() -> str:
    return _words()[0]


def reference_pairs() -> list[Pair]:
    return [(a, b) for a, b in map(str.split, _words()[1].split(","))]


class Parts:
    """Of a pair: a unit vector for each of `WEIGHTS`."""

    def __init__(self, states: PairStates, of_first: float = OF_FIRST) -> None:
        self.states, self.of_first = states, of_first
        usual = self._both_ways(reference_pairs())
        self.mean, self.spread = usual.mean(0), usual.std(0) + 1e-9

    def of(self, pairs: Sequence[Pair]) -> dict[str, Vector]:
        """A few channels dwarf the rest, and most of a state is the same for every pair. So each is standardised."""
        forward, backward = np.split(unit((self._both_ways(pairs) - self.mean) / self.spread), 2)
        a, b = (unit(Hashed(2048).encode(list(texts))) for texts in zip(*pairs, strict=True))
        return {"forward": forward, "backward": backward, "spelling": unit(b - a)}

    def _both_ways(self, pairs: Sequence[Pair]) -> Vector:
        first, second = self.states.read([*pairs, *((b, a) for a, b in pairs)])
        return second - self.of_first * first


def unit(rows: Vector) -> Vector:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-12)


def joined(parts: Mapping[str, Vector], weights: Mapping[str, float] = WEIGHTS) -> Vector:
    """Rows whose product is the weighted mean of their parts' cosines."""
    return np.hstack(
        [(weight / sum(weights.values())) ** 0.5 * parts[name] for name, weight in weights.items()]
    )


def pairs_of(questions: Iterable[Asked]) -> set[Pair]:
    return {pair for a, b, choices in questions for pair in ((a, b), *choices)}


@lru_cache(maxsize=1)
def _known(*system: object) -> dict[Pair, Vector]:
    """The last system's vectors. A control asks about the same pairs, so in the same process it reads none."""
    return {}


@dataclass(frozen=True)
class Comparing:
    parts: Parts
    known: dict[Pair, Vector]

    def score(self, questions: Sequence[Asked], seed: int) -> list[Raw]:
        known, is_unknown = self.known, self.parts.states.has_unknown
        if new := sorted(pairs_of(questions) - known.keys()):
            known.update(zip(new, joined(self.parts.of(new)), strict=True))
        return [
            {
                "scores": [float(known[a, b] @ known[pair]) for pair in choices],
                "unknown": any(is_unknown(text) for pair in ((a, b), *choices) for text in pair),
            }
            for a, b, choices in questions
        ]
