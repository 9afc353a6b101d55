"""A user's solver: a `Solver`, an object with `score`, or a function from a, b and c to predicted vectors."""

from contextlib import suppress
from inspect import signature

from analogon.errors import AnalogonError
from analogon.kinds import Own, Place
from analogon.solvers.protocol import Scoring, Solver, SolverKind, from_prediction


class OwnSolver(Own, SolverKind):
    def load(self, place: Place) -> Solver | Scoring:
        if isinstance(made := self.make(), Solver):
            return made
        with suppress(TypeError, AttributeError):  # a function may have another `score`, as in scikit-learn
            signature(made.score).bind(*range(5))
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
