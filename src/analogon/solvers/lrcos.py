"""LRCos (Drozd, Gladkova and Matsuoka 2016): P(x is a b of this relation) · cos(x, c)."""

from typing import Literal

import numpy as np
from pydantic import NonNegativeInt
lazy from scipy.optimize import minimize
lazy from scipy.special import expit

from analogon.kinds import Place
from analogon.settings import about
from analogon.solvers.arithmetic import origins
from analogon.solvers.protocol import Formula, Matrix, Premises, Probes, Solver, SolverKind


class LrCos(SolverKind):
    names = ("lrcos",)
    negatives: NonNegativeInt = about(
        50, "How many random candidates LRCos takes as negatives, beside each a"
    )

    @property
    def examples(self) -> Literal["others"]:
        return "others"

    def load(self, place: Place) -> Solver:
        return Solver(self.probe, self.examples, drawn=self.negatives)

    def probe(self, premises: Premises) -> Probes:
        (a, b), (c, c_of) = premises.examples.swapaxes(0, 1), origins(premises)
        positives = {vector.tobytes() for vector in b}
        drawn = premises.drawn[[vector.tobytes() not in positives for vector in premises.drawn]]
        weights, bias = logistic_regression(b, np.concatenate([a, drawn]))
        rows = np.stack([np.zeros_like(c_of), c_of + 1, c_of + 1], axis=1)
        return Probes(Formula.LIKELY, np.vstack([weights, c]), rows, np.tile([bias, 0.0], (len(rows), 1)))


def logistic_regression(positives: Matrix, negatives: Matrix) -> tuple[Matrix, float]:
    """The weights and bias that minimise |w|² / 2 plus the log loss, in which the two classes weigh the same."""
    if not len(positives):
        return np.zeros(positives.shape[1]), 0.0
    x, counts = np.concatenate([positives, negatives]), [len(positives), len(negatives)]
    signs, shares = np.repeat([1.0, -1.0], counts), np.repeat(len(x) / 2 / np.array(counts), counts)
    mean = x.mean(axis=0)
    x = x - mean  # which the bias makes up for. The search is then short, however crowded the vectors are

    def loss(theta: Matrix) -> tuple[float, Matrix]:
        w, margins = theta[:-1], signs * (x @ theta[:-1] + theta[-1])
        slopes = -shares * signs * expit(-margins)
        return w @ w / 2 + shares @ np.logaddexp(0, -margins), np.append(w + slopes @ x, slopes.sum())

    limits = {"gtol": 1e-9, "ftol": 1e-15}
    theta = minimize(loss, np.zeros(x.shape[1] + 1), jac=True, method="L-BFGS-B", options=limits).x
    return theta[:-1], float(theta[-1] - theta[:-1] @ mean)
