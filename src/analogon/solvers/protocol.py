"""A solver sees the premises, never d, and says how to score any candidate against a few probe vectors."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from analogon.errors import AnalogonError

type Matrix = NDArray[np.float64]
type Rows = NDArray[np.integer]


class Formula(IntEnum):
    """How a unit candidate's products s₀, s₁, s₂ with three probes, and coefficients k, make its score."""

    SUM = 0  # k₀s₀ + k₁s₁
    PRODUCT = 1  # (1 + s₁)(1 + s₂) / (2(1 + s₀) + 4k₀), for unit probes
    DIRECTION = 2  # (s₀ + k₀) / √(2 − 2s₁) + k₁s₁, for unit probes; the fraction is 0 at s₁ = 1


@dataclass(frozen=True)
class Premises:
    """Some analogies of one relation, without their answers."""

    vectors: Matrix  # (terms, width), of unit length unless the solver is `raw`
    a: Rows  # (analogies,) into `vectors`
    b: Rows
    c: Rows
    examples: Matrix  # (pairs, 2, width): the pairs that the solver asked for, if any


@dataclass(frozen=True)
class Probes:
    formula: Formula
    vectors: Matrix  # (probes, width); analogies that share a probe share its product with the candidates
    rows: Rows  # (analogies, 3) into `vectors`
    coefficients: Matrix  # (analogies, 2)
    weights: Matrix | None = None  # (width,): candidates are scaled by these, and then to unit length


@dataclass(frozen=True)
class Solver:
    probe: Callable[[Premises], Probes]
    # The relation's unique pairs that it fits on: none, all but (c, d), or all, which shows it the answer.
    examples: Literal["none", "others", "all"] = "none"
    batch: int = 65536  # analogies a call
    raw: bool = False  # whether it takes the encoder's vectors at their own length


def unit(vectors: NDArray[np.floating]) -> Matrix:
    """Rows scaled to unit length. Zero stays zero."""
    vectors = np.asarray(vectors, dtype=np.float64)
    return vectors * reciprocal(np.sqrt(np.einsum("...i,...i->...", vectors, vectors)))[..., None]


def reciprocal(lengths: Matrix) -> Matrix:
    return np.divide(1, lengths, out=np.zeros_like(lengths), where=lengths > 0)


def towards(targets: Matrix, rows: Rows, weights: Matrix | None = None) -> Probes:
    """cos(x, target), where `rows` gives each analogy's target."""
    coefficients = np.tile([1.0, 0.0], (len(rows), 1))
    return Probes(Formula.SUM, unit(targets), np.stack([rows] * 3, axis=1), coefficients, weights)


def from_prediction(predict: Callable[[Matrix, Matrix, Matrix], Any], raw: bool = False) -> Solver:
    """The solver cos(x, predict(a, b, c)), where a, b and c are (analogies, width) matrices."""

    def probe(premises: Premises) -> Probes:
        a, b, c = (premises.vectors[rows] for rows in (premises.a, premises.b, premises.c))
        predicted = np.asarray(predict(a, b, c), dtype=np.float64)
        if predicted.shape != c.shape:
            raise AnalogonError(
                f"The solver returned shape {predicted.shape} for premises of shape {c.shape}."
            )
        if not np.isfinite(predicted).all():
            raise AnalogonError("The solver returned NaN or infinity.")
        return towards(predicted, np.arange(len(predicted)))

    return Solver(probe, batch=1024, raw=raw)
