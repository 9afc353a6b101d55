"""A user's solver: a `Solver`, an object with `score`, or a function from a, b and c to predicted vectors."""

from contextlib import suppress
from inspect import signature
from typing import Any

from analogon.errors import AnalogonError
from analogon.kinds import Own, Place
from analogon.solvers.protocol import Scoring, Solver, SolverKind, from_prediction


class OwnSolver(Own, SolverKind):
    def load(self, place: Place) -> Solver | Scoring:
        if isinstance(made := self.make(), Solver):
            return made
        if _takes_five(getattr(made, "score", None)):
            if (examples := getattr(made, "examples", "none")) not in ("none", "others", "all"):
                raise AnalogonError(f"A solver's `examples` is none, others or all, not {examples!r:.60}.")
            return Scoring(made.score, examples)  # type: ignore[arg-type]
        if not callable(made) or isinstance(made, type):
            raise AnalogonError(
                "A solver is a function of (a, b, c), an object with score(a, b, c, candidates, examples) or a "
                f"Solver, not a {type(made).__name__}."
            )
        return from_prediction(made)

    def signature(self, place: Place) -> dict[str, str]:
        return {"solver": self.identity}


def _takes_five(score: Any) -> bool:
    """A function may have a `score` of another kind, as scikit-learn's models do."""
    with suppress(TypeError):
        return bool(signature(score).bind(*range(5)))
    return False
