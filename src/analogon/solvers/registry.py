"""The solvers that need no training, by name."""

from dataclasses import replace
from functools import partial
from typing import Any

from analogon.errors import AnalogonError
from analogon.solvers import arithmetic
from analogon.solvers.protocol import Solver, from_prediction

FORMULAS = frozendict(
    {
        "3cosadd": Solver(arithmetic.cos_add),
        "3cosmul": Solver(arithmetic.cos_mul),
        "pairdistance": Solver(arithmetic.pair_distance),
        "nearest-c": Solver(arithmetic.nearest_c),
        "3cosavg": Solver(arithmetic.cos_avg, examples="others"),
        "adaptive": Solver(arithmetic.adaptive, examples="all"),
        "adaptive-heldout": Solver(arithmetic.adaptive, examples="others"),
    }
)


def formula_solver(method: str, **options: Any) -> Solver:
    solver = FORMULAS[method]
    return replace(solver, probe=partial(solver.probe, **options))


def as_solver(made: Any) -> Solver:
    """A user's solver: a `Solver`, or a function from the matrices a, b and c to predicted vectors."""
    if isinstance(made, Solver):
        return made
    if not callable(made):
        raise AnalogonError(f"A solver is a function of (a, b, c) or a Solver, not a {type(made).__name__}.")
    return from_prediction(made)
