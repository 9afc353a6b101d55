"""The reranked solver: a linear model over a shortlist, which also reads the candidates' texts.

It is given a, b, c and the shortlisted candidates, with their calibrated scores and their likelihoods under
a language model. It is not told which is the answer, or which pool any came from.
"""

from itertools import pairwise
from typing import Self

import numpy as np
from pydantic import model_validator
lazy from scipy.sparse import csr_array

from analogon.data.words import split_words
from analogon.encoders.likelihood import Reader
from analogon.settings import about
from analogon.solvers.calibrated import Calibrated
from analogon.solvers.protocol import Matrix, Reranker, Rows, Shortlists
lazy from analogon.solvers.bags import bags_of, best_gain, in_common

NATS_A_TOKEN = 4.0  # given back to each text, or dropping a word would always make it likelier
NEAR = 2  # words that a near copy may have gained and lost, in all
WORST_DEFICIT = 15.0  # nats

FLUENCY_FEATURES = ("deficit", "deficit_to_premise")
OFFSET_FEATURES = ("added", "removed", "pairs_removed", "change_gap", "length_gap")
FEATURES = ("calibrated", "is_premise", *FLUENCY_FEATURES, *OFFSET_FEATURES)

# By (offset, fluency), in the order of FEATURES. Fitted by tools/fit_reranker.py on train and validation relations.
WEIGHTS = {
    (True, True): (16.97, -4.31, -6.03, -6.91, -0.07, 1.38, 13.62, -5.07, -1.34),
    (True, False): (15.07, -0.82, 0, 0, -1.77, 5.23, 17.49, -5.52, -0.89),
    (False, True): (8.32, -6.85, -5.45, -7.91, 0, 0, 0, 0, 0),
    (False, False): (3.82, -3.13, 0, 0, 0, 0, 0, 0, 0),
}


class Reranked(Reranker, Calibrated):
    names = ("reranked",)
    shortlist: int = about(64, "How many candidates are reranked", ge=5, le=512)
    fluency: bool = about(True, "Whether a language model reads them")
    reader: str = about("HuggingFaceTB/SmolLM2-135M", "That causal model", repr=False)

    @model_validator(mode="after")
    def _reads(self) -> Self:
        if not self.fluency and self.changed("reader"):
            raise ValueError("'reader' has no effect with 'fluency: false'. Remove one of them")
        return self

    @property
    def is_blind(self) -> bool:
        """Even without the offset, it marks the premises and their near copies down."""
        return False

    def shortlisting(self) -> tuple[Calibrated, int]:
        return Calibrated(**self.values(*Calibrated.model_fields) | {"method": "calibrated"}), self.shortlist

    def reading(self) -> Reader | None:
        return Reader(model=self.reader) if self.fluency else None

    def unread(self) -> Self:
        return self.model_copy(update={"fluency": False})

    def rescore(self, shortlists: Shortlists) -> Matrix:
        found, weights = features(shortlists), zip(FEATURES, WEIGHTS[self.offset, self.fluency], strict=True)
        return sum((weight * found[name] for name, weight in weights if weight), np.zeros(1))


def features(shortlists: Shortlists) -> dict[str, Matrix]:
    """Each of FEATURES, as (analogies, shortlist)."""
    words, x = list(map(split_words, shortlists.texts)), shortlists.candidates
    bags, pairs = bags_of(words), bags_of([pairwise(["", *each, ""]) for each in words])
    a, b, c = shortlists.premises.T[:, :, None]
    size = bags.sum(axis=1)
    fluency = (shortlists.likelihood @ [1, NATS_A_TOKEN]).astype(np.float32)
    is_premise = (x == a) | (x == b) | (x == c)

    def deficit(others: Rows) -> Matrix:
        """How much likelier than each candidate its likeliest near copy among `others` is.

        Likelihoods compare only between near copies: a rare name costs more than a broken sentence does.
        """
        return np.minimum(best_gain(bags, fluency, x, others, NEAR), WORST_DEFICIT) / WORST_DEFICIT

    def apart(first: Rows, second: Rows) -> Matrix:
        return size[first] + size[second] - 2 * in_common(bags, first[:, 0], bags, second)

    def change(first: Rows, second: Rows) -> Matrix:
        return apart(first, second) / (size[first] + size[second])

    def repeats(bags: csr_array, first: Rows, second: Rows, wanted_in_x: bool) -> Matrix:
        """Of the words that `second` has and `first` lacks, the share that c to x gains, or else loses."""
        edit = bags[second[:, 0]] > bags[first[:, 0]]
        of_c = edit.multiply(bags[c[:, 0]])
        possible = edit - of_c if wanted_in_x else of_c
        in_x = in_common(possible, np.arange(len(x)), bags, x)
        total = possible.sum(axis=1)[:, None]
        return (in_x if wanted_in_x else total - in_x) / np.maximum(edit.sum(axis=1)[:, None], 1)

    return {
        "calibrated": shortlists.scores.astype(np.float64),
        "is_premise": is_premise.astype(np.float64),
        "deficit": deficit(np.where(is_premise, -1, x)),
        "deficit_to_premise": deficit(shortlists.premises) ** 0.5,
        "added": repeats(bags, a, b, wanted_in_x=True),
        "removed": repeats(bags, b, a, wanted_in_x=False),
        "pairs_removed": repeats(pairs, b, a, wanted_in_x=False),
        "change_gap": np.abs(change(c, x) - change(a, b)),
        "length_gap": np.abs(size[x] - size[c] - size[b] + size[a]) / (1 + apart(a, b)),
    }
