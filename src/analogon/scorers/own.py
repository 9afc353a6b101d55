"""A user's scorer: a function from a, b and a list of choices (c, d) to a number for each. The highest wins."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from analogon.errors import AnalogonError
from analogon.kinds import Own, Place
from analogon.scorers.protocol import Asked, Raw, ScorerKind


class OwnScorer(Own, ScorerKind):
    gpus_needed = 1

    def load(self, place: Place) -> Calling:
        if not callable(made := self.make()) or isinstance(made, type) or hasattr(made, "forward"):
            raise AnalogonError(
                f"A scorer is a model's name or folder, or a function of (a, b, choices), not a {type(made).__name__}."
            )
        return Calling(made)

    def signature(self, place: Place) -> dict[str, Any]:
        return {"model": self.identity}


@dataclass(frozen=True)
class Calling:
    function: Callable[..., Any]

    def score(self, questions: Sequence[Asked], seed: int) -> list[Raw]:
        return [{"scores": _checked(self.function(a, b, list(own)), len(own))} for a, b, own in questions]


def _checked(given: Any, count: int) -> list[float]:
    with suppress(TypeError, ValueError):
        if (scores := np.asarray(given, np.float64)).shape == (count,) and np.isfinite(scores).all():
            return scores.tolist()
    raise AnalogonError(
        f"The scorer returned {given!r:.60}, and not a finite number for each of {count} choices."
    )
