"""A solver sees the premises, never d, and says how to score any candidate against a few probe vectors."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from analogon.encoders.protocol import EncoderKind
from analogon.errors import AnalogonError
from analogon.kinds import Kind, Place
from analogon.models.recipes import SolverTraining
from analogon.settings import about

type Matrix = NDArray[np.float64]
type Rows = NDArray[np.integer]
# The relation's unique pairs that a solver fits on: none, all but (c, d), or all, which shows it the answer.
type Examples = Literal["none", "others", "all"]
# Of a `NearC`: from (queries, pairs) sparse shares of the given pairs, c and its shortlist, to (queries, shortlist).
type ListScorer = Callable[[Any, int, Rows], Matrix]

ROUNDING = 1e-5  # the scores of a `NearC` tie if they are this close, as those of vectors that tie are


class Formula(IntEnum):
    """How a unit candidate's products s₀, s₁, s₂ with three probes, and coefficients k, make its score."""

    SUM = 0  # k₀s₀ + k₁s₁
    PRODUCT = 1  # (1 + s₁)(1 + s₂) / (2(1 + s₀) + 4k₀), for unit probes
    DIRECTION = 2  # (s₀ + k₀) / √(2 − 2s₁) + k₁s₁, for unit probes; the fraction is 0 at s₁ = 1
    LIKELY = 3  # σ(s₀ + k₀) s₁. The first probe serves as no other, and always has the same k₀; the second is a unit


@dataclass(frozen=True)
class Premises:
    """Some analogies of one relation, without their answers."""

    vectors: Matrix  # (terms, width), of unit length unless the solver is `raw`
    a: Rows  # (analogies,) into `vectors`
    b: Rows
    c: Rows
    examples: Matrix  # (pairs, 2, width): the pairs that the solver asked for, if any
    drawn: Matrix = field(default_factory=lambda: np.empty((0, 0)))  # (candidates, width), likewise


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
    examples: Examples = "none"
    batch: int = 65536  # analogies a call
    raw: bool = False  # whether it takes the encoder's vectors at their own length
    drawn: int = 0  # how many real candidates it is shown, by a seeded draw for each relation


@dataclass(frozen=True)
class Scoring:
    """A solver that scores each block of candidates itself. It can be any formula, and is slower than probes."""

    score: Callable[..., Any]  # (a, b, c, candidates, examples)
    examples: Examples = "none"
    batch, raw, drawn = 256, False, 0

    def probes(self, count: int, width: int) -> Probes:
        """One for each analogy, whose product with a candidate is the score."""
        return towards(np.zeros((count, width)), np.arange(count))

    def checked(self, premises: Matrix, examples: Matrix, candidates: Matrix) -> Matrix:
        scores = np.asarray(self.score(*premises.copy(), candidates, examples.copy()), dtype=np.float64)
        if scores.shape != (wanted := (len(premises[0]), len(candidates))):
            raise AnalogonError(f"The solver returned shape {scores.shape}, and not {wanted}.")
        if not np.isfinite(scores).all():
            raise AnalogonError("The solver returned NaN or infinity.")
        return scores


@dataclass(frozen=True)
class Shortlists:
    texts: Sequence[str]
    likelihood: Matrix  # (texts, 2): the log-probability, and the number of tokens
    premises: Rows  # (analogies, 3) into `texts`
    candidates: Rows  # (analogies, shortlist) into `texts`
    scores: NDArray[np.floating]  # (analogies, shortlist)


class Given(NamedTuple):
    """The pairs that begin with one text."""

    a: int
    b: Rows
    shortlist: Rows  # the candidates nearest to a


class SolverKind(Kind):
    """Most kinds need only `names` and `probe`."""

    maps_vectors: ClassVar[bool] = False  # by `mapping`, before it sees them
    method: str = about(..., "What it is")

    def probe(self, premises: Premises) -> Probes:
        raise NotImplementedError

    @property
    def examples(self) -> Examples:
        return "none"

    @property
    def is_blind(self) -> bool:
        """Whether it reads c alone, so that a wrong pair would change nothing."""
        return False

    @property
    def recipe(self) -> SolverTraining | None:
        """How it is trained for each encoder, if it is."""
        return None

    def mapping(self, pools: Sequence[NDArray[np.float32]]) -> Any:
        """Fitted on all candidates. It has `apply(vectors)`, and `gain`: the most it lengthens a difference."""
        raise NotImplementedError

    def load(self, place: Place) -> Solver | Scoring:
        return Solver(self.probe, self.examples)

    def signature(self, place: Place) -> dict[str, str]:
        return {"solver": self.described}

    @property
    def described(self) -> str:
        shown = [name for name, field in type(self).model_fields.items() if field.repr and name != "method"]
        return ",".join([self.method, *(f"{name}={value}" for name, value in self.values(*shown).items())])


class Reranker(SolverKind):
    """It scores again, by their texts, the candidates that another solver put first. Its weights are fitted."""

    def shortlisting(self) -> tuple[SolverKind, int]:
        """That solver, and how many it lists."""
        raise NotImplementedError

    def reading(self) -> EncoderKind | None:
        """The model that gives each text its likelihood."""
        raise NotImplementedError

    def unread(self) -> Self:
        """The same solver for candidates that have no likelihoods."""
        raise NotImplementedError

    def rescore(self, shortlists: Shortlists) -> Matrix:
        raise NotImplementedError


class NearC(SolverKind):
    """It scores the candidates nearest to c, by their texts and vectors. A query is one pair, or its examples."""

    maps_vectors = True
    nearest: int = about(128, "How many of the candidates nearest to c are scored", ge=16, le=4096)

    def scorer(
        self, texts: Sequence[str], vectors: NDArray[np.float32], given: Iterable[Given]
    ) -> ListScorer:
        """All rows are into `texts` and `vectors`, and the pairs are numbered in the order of `given`."""
        raise NotImplementedError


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
            raise AnalogonError(f"The solver returned shape {predicted.shape} for premises of {c.shape}.")
        if not np.isfinite(predicted).all():
            raise AnalogonError("The solver returned NaN or infinity.")
        return towards(predicted, np.arange(len(predicted)))

    return Solver(probe, batch=1024, raw=raw)
