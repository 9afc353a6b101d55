"""Solvers that are a formula over the premises' vectors."""

import numpy as np

from analogon.errors import AnalogonError
from analogon.solvers.protocol import Formula, Matrix, Premises, Probes, Rows, reciprocal, towards, unit


def cos_add(premises: Premises) -> Probes:
    """3CosAdd (Mikolov et al. 2013): cos(x, b − a + c)."""
    a, b, offset_of = _pairs(premises)
    return offset_plus(b - a, offset_of, *_origins(premises))


def cos_mul(premises: Premises, epsilon: float = 0.001) -> Probes:
    """3CosMul (Levy and Goldberg 2014): s(x, b) s(x, c) / (s(x, a) + ε), with s = (1 + cos) / 2."""
    rows = np.stack([premises.a, premises.b, premises.c], axis=1)
    return Probes(Formula.PRODUCT, premises.vectors, rows, np.tile([epsilon, 0.0], (len(rows), 1)))


def pair_distance(premises: Premises, closeness: float = 0.0) -> Probes:
    """PairDistance (Levy and Goldberg 2014): cos(x − c, b − a), plus `closeness` times cos(x, c)."""
    a, b, offset_of = _pairs(premises)
    offsets, (c, c_of) = unit(b - a), _origins(premises)
    shift = -_products(offsets, offset_of, c, c_of)
    coefficients = np.stack([shift, np.full_like(shift, closeness)], axis=1)
    return Probes(Formula.DIRECTION, *_stack(offsets, offset_of, c, c_of), coefficients)


def nearest_c(premises: Premises) -> Probes:
    """The baseline that ignores a and b (Linzen 2016): cos(x, c)."""
    return towards(*_origins(premises))


def cos_avg(premises: Premises) -> Probes:
    """3CosAvg (Drozd et al. 2016): cos(x, c + the mean offset of the relation's other pairs)."""
    c, c_of = _origins(premises)
    first, second = premises.examples.sum(axis=0) / max(1, len(premises.examples))
    return towards(c + second - first, c_of)


def adaptive(premises: Premises, m1: str = "weights", m2: str = "weights", scale: float = 1.0) -> Probes:
    """Adaptive weights (Kato and Hidaka): cos(M₁c − M₁a + M₂b, M₂x), each M being diag(w) or the identity."""
    width = premises.vectors.shape[1]
    w = adaptive_weights(scale * premises.examples) if len(premises.examples) else np.ones(width)
    w1, w2 = (w if m == "weights" else np.ones(width) for m in (m1, m2))
    a, b, offset_of = _pairs(premises)
    c, c_of = _origins(premises)
    return offset_plus(w2 * b - w1 * a, offset_of, w1 * c, c_of, w2)


def adaptive_weights(pairs: Matrix) -> Matrix:
    """wᵢ = exp(max|V₀,ᵢ| + max|V₁,ᵢ| − εᵢ): high where a dimension is large and its offset is steady."""
    offsets = pairs[:, 0] - pairs[:, 1]
    exponent = np.abs(pairs).max(axis=0).sum(axis=0) - np.linalg.norm(offsets - offsets.mean(axis=0), axis=0)
    if np.abs(exponent).max() > 20:
        raise AnalogonError("The adaptive weights overflow with this 'scale'. Choose a smaller one.")
    return np.exp(exponent)


def offset_plus(
    offsets: Matrix, offset_of: Rows, c: Matrix, c_of: Rows, weights: Matrix | None = None
) -> Probes:
    """cos(x, offset + c), with one probe for each offset and each c rather than one for each analogy."""
    squares = (offsets**2).sum(axis=1)[offset_of] + (c**2).sum(axis=1)[c_of]
    lengths = np.sqrt(np.maximum(squares + 2 * _products(offsets, offset_of, c, c_of), 0))
    coefficients = np.stack([reciprocal(lengths)] * 2, axis=1)
    return Probes(Formula.SUM, *_stack(offsets, offset_of, c, c_of), coefficients, weights)


def _pairs(premises: Premises) -> tuple[Matrix, Matrix, Rows]:
    """The a and the b of each distinct (a, b), and which of them each analogy has."""
    terms = len(premises.vectors)
    codes, pair_of = np.unique(premises.a.astype(np.int64) * terms + premises.b, return_inverse=True)
    return premises.vectors[codes // terms], premises.vectors[codes % terms], pair_of


def _origins(premises: Premises) -> tuple[Matrix, Rows]:
    """Each distinct c, and which of them each analogy has."""
    rows, c_of = np.unique(premises.c, return_inverse=True)
    return premises.vectors[rows], c_of


def _products(left: Matrix, left_of: Rows, right: Matrix, right_of: Rows) -> Matrix:
    if len(left) * len(right) <= 32 * len(left_of):  # most combinations are asked for
        return (left @ right.T)[left_of, right_of]
    return np.einsum("ij,ij->i", left[left_of], right[right_of])


def _stack(offsets: Matrix, offset_of: Rows, c: Matrix, c_of: Rows) -> tuple[Matrix, Rows]:
    return np.concatenate([offsets, c]), np.stack([offset_of, *[c_of + len(offsets)] * 2], axis=1)
