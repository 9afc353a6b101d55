"""The calibrated solver: PairDistance with a pull towards c, among centred and slightly whitened vectors.

Encoders crowd their vectors into a narrow cone, in which a few directions hold most of the variance. The
calibration removes the cone's axis and damps those directions. It is fitted on the candidates alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import NonNegativeFloat, model_validator

from analogon.settings import about
from analogon.solvers.arithmetic import direction, nearest_c
from analogon.solvers.protocol import Matrix, Premises, Probes, SolverKind, unit

type Vectors = NDArray[np.float32]

WHITENING = 0.125

_SAMPLE = 50_000  # candidates that the calibration is fitted on
_BLOCK = 4096
_NO_SPREAD = 1e-14  # a total variance that only vectors that tie can have
_SHRINKAGE = 0.1  # of the mean variance, added to each: else the emptiest directions would be blown up


@dataclass(frozen=True)
class Calibration:
    mean: Matrix  # (width,)
    axes: Matrix  # (width, width)

    @classmethod
    def fit(cls, pools: Sequence[Vectors], whitening: float) -> Calibration:
        """From all candidates alike, whatever their pool. `whitening` is 0 for none, and 0.5 for full."""
        step, width = -(-sum(map(len, pools)) // _SAMPLE), pools[0].shape[1]
        count, total, moments = 0, np.zeros(width), np.zeros((width, width))
        for pool in pools:
            for start in range(0, len(pool), step * _BLOCK):
                block = unit(pool[start : start + step * _BLOCK : step])
                count += int(block.any(axis=1).sum())
                total += block.sum(axis=0)
                moments += block.T @ block
        mean = total / max(count, 1)
        variances, axes = np.linalg.eigh(moments / max(count, 1) - np.outer(mean, mean))
        if variances.sum() < _NO_SPREAD:  # centring would leave nothing, or rounding errors
            return cls(np.zeros(width), np.eye(width))
        variances = np.maximum(variances, 1e-15)
        return cls(mean, axes * (variances / variances.mean() + _SHRINKAGE) ** -whitening)

    @property
    def gain(self) -> float:
        """The most by which it lengthens a difference."""
        return float(np.linalg.norm(self.axes, axis=0).max())

    def apply(self, vectors: Vectors) -> Vectors:
        """In float64, so that equal vectors stay equal. A zero vector stays zero."""
        mapped = (unit(vectors) - self.mean) @ self.axes
        return (mapped * vectors.any(axis=1, keepdims=True)).astype(np.float32)


class Calibrated(SolverKind):
    """cos(x − c, b − a) + closeness · cos(x, c)."""

    names = ("calibrated",)
    maps_vectors = True
    closeness: NonNegativeFloat = about(0.5, "The pull towards c")
    whitening: float = about(WHITENING, "How far the variances are evened out: 0.5 is fully", ge=0, le=0.5)
    offset: bool = about(True, "Off, it is the control that ignores a and b")

    @model_validator(mode="after")
    def _pulls(self) -> Self:
        if not self.offset and self.changed("closeness"):
            raise ValueError("'closeness' has no effect with 'offset: false'. Remove one of them")
        return self

    @property
    def is_blind(self) -> bool:
        return not self.offset

    def mapping(self, pools: Sequence[Vectors]) -> Calibration:
        return Calibration.fit(pools, self.whitening)

    def probe(self, premises: Premises) -> Probes:
        return direction(premises, self.closeness) if self.offset else nearest_c(premises)
