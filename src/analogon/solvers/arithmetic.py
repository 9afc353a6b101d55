"""Solvers that are a formula over the premises' vectors."""

from typing import Literal

import numpy as np

from analogon.settings import about
from analogon.solvers import protocol
from analogon.solvers.protocol import Formula, Matrix, Premises, Probes, Rows, SolverKind, towards, unit


class CosAdd(SolverKind):
    """3CosAdd (Mikolov et al. 2013): cos(x, b − a + c)."""

    names = ("3cosadd",)

    def probe(self, premises: Premises) -> Probes:
        a, b, offset_of = pairs(premises)
        return offset_plus(b - a, offset_of, *origins(premises))


class CosMul(SolverKind):
    """3CosMul (Levy and Goldberg 2014): s(x, b) s(x, c) / (s(x, a) + ε), with s = (1 + cos) / 2."""

    names = ("3cosmul",)
    epsilon: float = about(0.001, "3CosMul's ε. gensim uses 1e-6", ge=1e-9)

    def probe(self, premises: Premises) -> Probes:
        rows = np.stack([premises.a, premises.b, premises.c], axis=1)
        return Probes(Formula.PRODUCT, premises.vectors, rows, np.tile([self.epsilon, 0.0], (len(rows), 1)))


class PairDistance(SolverKind):
    """PairDistance (Levy and Goldberg 2014): cos(x − c, b − a)."""

    names = ("pairdistance",)

    def probe(self, premises: Premises) -> Probes:
        return direction(premises, closeness=0)


class NearestC(SolverKind):
    """The baseline that ignores a and b (Linzen 2016): cos(x, c)."""

    names = ("nearest-c",)

    @property
    def is_blind(self) -> bool:
        return True

    def probe(self, premises: Premises) -> Probes:
        return nearest_c(premises)


class CosAvg(SolverKind):
    """3CosAvg (Drozd et al. 2016): cos(x, c + the mean offset of the relation's other pairs)."""

    names = ("3cosavg",)

    @property
    def examples(self) -> Literal["others"]:
        return "others"

    def probe(self, premises: Premises) -> Probes:
        c, c_of = origins(premises)
        first, second = premises.examples.sum(axis=0) / max(1, len(premises.examples))
        if len(c) > 1:
            return offset_plus((second - first)[None], np.zeros_like(c_of), c, c_of)
        return towards(c + second - first, c_of)


def nearest_c(premises: Premises) -> Probes:
    return towards(*origins(premises))


def direction(premises: Premises, closeness: float) -> Probes:
    """cos(x − c, b − a) + closeness · cos(x, c)."""
    a, b, offset_of = pairs(premises)
    offsets, (c, c_of) = unit(b - a), origins(premises)
    shift = -_products(offsets, offset_of, c, c_of)
    coefficients = np.stack([shift, np.full_like(shift, closeness)], axis=1)
    return Probes(Formula.DIRECTION, *_stack(offsets, offset_of, c, c_of), coefficients)


def offset_plus(offsets: Matrix, offset_of: Rows, c: Matrix, c_of: Rows, w: Matrix | None = None) -> Probes:
    """cos(x, offset + c), with one probe for each offset and each c rather than one for each analogy."""
    squares = (offsets**2).sum(axis=1)[offset_of] + (c**2).sum(axis=1)[c_of]
    lengths = np.sqrt(np.maximum(squares + 2 * _products(offsets, offset_of, c, c_of), 0))
    coefficients = np.stack([protocol.reciprocal(lengths)] * 2, axis=1)
    return Probes(Formula.SUM, *_stack(offsets, offset_of, c, c_of), coefficients, w)


def pairs(premises: Premises) -> tuple[Matrix, Matrix, Rows]:
    """The a and the b of each distinct (a, b), and which of them each analogy has."""
    terms = len(premises.vectors)
    codes, pair_of = np.unique(premises.a.astype(np.int64) * terms + premises.b, return_inverse=True)
    return premises.vectors[codes // terms], premises.vectors[codes % terms], pair_of


def origins(premises: Premises) -> tuple[Matrix, Rows]:
    """Each distinct c, and which of them each analogy has."""
    rows, c_of = np.unique(premises.c, return_inverse=True)
    return premises.vectors[rows], c_of


def _products(left: Matrix, left_of: Rows, right: Matrix, right_of: Rows) -> Matrix:
    if len(left) * len(right) <= 32 * len(left_of):  # most combinations are asked for
        return (left @ right.T)[left_of, right_of]
    return np.einsum("ij,ij->i", left[left_of], right[right_of])


def _stack(offsets: Matrix, offset_of: Rows, c: Matrix, c_of: Rows) -> tuple[Matrix, Rows]:
    return np.concatenate([offsets, c]), np.stack([offset_of, *[c_of + len(offsets)] * 2], axis=1)
