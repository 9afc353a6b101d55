"""Adaptive weights (Kato and Hidaka): cos(M₁c − M₁a + M₂b, M₂x), each M being diag(w) or the identity."""

from typing import Literal

import numpy as np
from pydantic import PositiveFloat

from analogon.errors import AnalogonError
from analogon.settings import about
from analogon.solvers.arithmetic import offset_plus, origins, pairs
from analogon.solvers.protocol import Examples, Matrix, Premises, Probes, SolverKind


class Adaptive(SolverKind):
    names = ("adaptive", "adaptive-heldout")
    m1: Literal["weights", "identity"] = about("weights", "The matrix of a and c")
    m2: Literal["weights", "identity"] = about("weights", "The matrix of b and the candidates")
    scale: PositiveFloat = about(1.0, "The length of the vectors that the adaptive weights are fitted on")

    @property
    def examples(self) -> Examples:
        return "all" if self.method == "adaptive" else "others"

    def probe(self, premises: Premises) -> Probes:
        ones = np.ones(premises.vectors.shape[1])
        w = adaptive_weights(self.scale * premises.examples) if len(premises.examples) else ones
        w1, w2 = (w if m == "weights" else ones for m in (self.m1, self.m2))
        (a, b, offset_of), (c, c_of) = pairs(premises), origins(premises)
        return offset_plus(w2 * b - w1 * a, offset_of, w1 * c, c_of, w2)


def adaptive_weights(examples: Matrix) -> Matrix:
    """wᵢ = exp(max|V₀,ᵢ| + max|V₁,ᵢ| − εᵢ): high where a dimension is large and its offset is steady."""
    offsets = examples[:, 0] - examples[:, 1]
    spread = np.linalg.norm(offsets - offsets.mean(axis=0), axis=0)
    exponent = np.abs(examples).max(axis=0).sum(axis=0) - spread
    if np.abs(exponent).max() > 20:
        raise AnalogonError("The adaptive weights overflow with this 'scale'. Choose a smaller one.")
    return np.exp(exponent)
