"""The same-edit solver: of the candidates near c, the one whose edit from c is most like the edit from a to b.

An edit is a step among calibrated vectors, a change of spelling, and a shape: how much is kept and moved.
What a's neighbours all do to a tells nothing of the relation, so that is taken off the edit from a to b.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import NonNegativeFloat, model_validator
lazy import regex
lazy from rapidfuzz.distance import LCSseq
lazy from rapidfuzz.process import cdist
lazy from scipy.sparse import csr_array, diags_array, vstack

from analogon.settings import about
from analogon.solvers.calibrated import WHITENING, Calibration, Vectors
from analogon.solvers.protocol import ROUNDING, Examples, Given, ListScorer, Matrix, NearC, Rows, unit
lazy from analogon.solvers.bags import bags_of

NEAR = 0.5  # from this nearness on, a text counts as a variant of another
UNSEEN = 8  # variants with no edit that are counted in, so that a text with few has little taken off
FREQUENCIES = (2, 4)  # of the cosines by which two shapes are compared

type Sparse = csr_array  # a dataclass would import SciPy to read the name itself
MEAN_GAIN = 3  # of meaning and spelling with examples: a mean of these is shorter than one, and surer


class SameEdit(NearC):
    """likeness(a → b less a's usual edit, c → x) − gate · max(0, 0.5 − nearness(c, x))."""

    names = ("same-edit", "same-edit-avg")
    meaning: NonNegativeFloat = about(1.0, "The weight of an edit's step among the vectors")
    spelling: NonNegativeFloat = about(1.0, "The weight of the runs of characters that it adds and drops")
    shape: NonNegativeFloat = about(0.6, "The weight of how much it keeps, lengthens and moves")
    gate: NonNegativeFloat = about(4.0, "The penalty on a candidate that is no variant of c")
    contrast: bool = about(True, "Whether the usual edit of a is taken off")

    @model_validator(mode="after")
    def _compares(self) -> Self:
        if not (self.meaning or self.spelling or self.shape):
            raise ValueError(
                "one of 'meaning', 'spelling' and 'shape' must be above 0, or a and b are not used"
            )
        return self

    @property
    def examples(self) -> Examples:
        return "others" if self.method == "same-edit-avg" else "none"

    def mapping(self, pools: Sequence[Vectors]) -> Calibration:
        return Calibration.fit(pools, WHITENING)

    def scorer(self, texts: Sequence[str], vectors: Vectors, given: Iterable[Given]) -> ListScorer:
        gain, bags = 1 if self.examples == "none" else MEAN_GAIN, bags_of([*map(_runs, texts)])
        reader = _Reader(texts, vectors, bags, gain * self.meaning, gain * self.spelling, self.shape)
        dense, sparse = [], []
        for a, seconds, shortlist in given:
            edits = reader.edits(a, np.concatenate([seconds, shortlist]))
            is_variant = (edits.nearness[len(seconds) :] > NEAR) & self.contrast
            usual = np.tile(is_variant / (is_variant.sum() + UNSEEN), (len(seconds), 1))
            less_usual = np.hstack([np.eye(len(seconds)), -usual])
            dense.append(less_usual @ edits.dense)
            sparse.append(csr_array(less_usual) @ edits.sparse)
        wanted, spelled = np.concatenate(dense), vstack(sparse, format="csr")

        def score(shares: csr_array, c: int, shortlist: Rows) -> Matrix:
            edits = reader.edits(c, shortlist)
            likeness = shares @ wanted @ edits.dense.T + (shares @ spelled @ edits.sparse.T).toarray()
            return likeness - self.gate * (NEAR - edits.nearness).clip(min=0)

        return score


@dataclass(frozen=True)
class _Edits:
    """From one text to some others. The likeness of two edits is the product of their rows, in both parts."""

    dense: Matrix  # the step, and the shape
    sparse: Sparse  # the spelling
    nearness: Matrix


@dataclass(frozen=True)
class _Reader:
    texts: Sequence[str]
    vectors: Vectors
    bags: Sparse
    meaning: float
    spelling: float
    shape: float

    def edits(self, first: int, seconds: Rows) -> _Edits:
        origin, ends = unit(self.vectors[first]), unit(self.vectors[seconds])
        steps = _directions(ends - origin)

        changes = self.bags[seconds] - self.bags[np.full(len(seconds), first)]
        starts, changed = self.bags.indptr, np.diff(changes.indptr)
        had, has = starts[first + 1] - starts[first], starts[seconds + 1] - starts[seconds]
        shared, had, has = (had + has - changed) / 2, max(had, 1), has.clip(min=1)
        spelling = diags_array(np.sqrt(self.spelling / changed.clip(min=1))) @ changes

        text, others = self.texts[first].casefold(), [self.texts[row].casefold() for row in seconds.tolist()]
        length, lengths = max(len(text), 1), np.array([*map(len, others)]).clip(min=1)
        in_order = cdist([text], others, scorer=LCSseq.similarity)[0] / np.minimum(length, lengths)
        order = 2 * (in_order - shared / np.minimum(had, has))
        shapes = _waves(np.stack([shared / had, shared / has, np.log(lengths / length), order], axis=1))

        dense = np.hstack([self.meaning**0.5 * steps, self.shape**0.5 * shapes])
        return _Edits(dense, spelling, (ends @ origin + shared / np.sqrt(had * has)) / 2)


def _runs(text: str) -> Iterable[str]:
    """The distinct runs of two and three characters in its words and marks, each between spaces."""
    words = [f" {word} " for word in regex.findall(r"\w+|\S", text.casefold())]
    return dict.fromkeys(w[at : at + n] for w in words for n in (2, 3) for at in range(len(w) - n + 1)).keys()


def _directions(steps: Matrix) -> Matrix:
    """A step between vectors that differ by rounding alone has none."""
    return unit(steps) * (np.linalg.norm(steps, axis=1, keepdims=True) > ROUNDING)


def _waves(shapes: NDArray) -> Matrix:
    """Rows whose product is the mean of cos(frequency · difference), over the frequencies and the columns."""
    angles = np.hstack([frequency * shapes for frequency in FREQUENCIES])
    return np.hstack([np.cos(angles), np.sin(angles)]) / np.sqrt(angles.shape[1])
