"""The reranked solver: a linear model over a shortlist, which also reads the candidates' texts.

It is given a, b, c and the shortlisted candidates, with their calibrated scores and their likelihoods under
a language model. It is not told which is the answer, or which pool any came from.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from analogon.solvers.protocol import Matrix, Rows

NATS_A_TOKEN = 4.0  # given back to each text, or dropping a word would always make it likelier
NEAR = 2  # words that a near copy may have gained and lost, in all
WORST_DEFICIT = 15.0  # nats

FLUENCY_FEATURES = ("deficit", "deficit_to_premise")
OFFSET_FEATURES = ("added", "removed", "pairs_removed", "change_gap", "length_gap")
FEATURES = ("calibrated", "is_premise", *FLUENCY_FEATURES, *OFFSET_FEATURES)

# By (offset, fluency). Fitted by tools/fit_reranker.py on train and validation relations.
WEIGHTS: dict[tuple[bool, bool], dict[str, float]] = {
    (True, True): {
        "calibrated": 16.97,
        "is_premise": -4.31,
        "deficit": -6.03,
        "deficit_to_premise": -6.91,
        "added": -0.07,
        "removed": 1.38,
        "pairs_removed": 13.62,
        "change_gap": -5.07,
        "length_gap": -1.34,
    },
    (True, False): {
        "calibrated": 15.07,
        "is_premise": -0.82,
        "added": -1.77,
        "removed": 5.23,
        "pairs_removed": 17.49,
        "change_gap": -5.52,
        "length_gap": -0.89,
    },
    (False, True): {"calibrated": 8.32, "is_premise": -6.85, "deficit": -5.45, "deficit_to_premise": -7.91},
    (False, False): {"calibrated": 3.82, "is_premise": -3.13},
}


@dataclass(frozen=True)
class Shortlists:
    texts: Sequence[str]
    likelihood: Matrix  # (texts, 2): the log-probability, and the number of tokens
    premises: Rows  # (analogies, 3) into `texts`
    candidates: Rows  # (analogies, shortlist) into `texts`
    scores: NDArray[np.floating]  # (analogies, shortlist)


def rescore(shortlists: Shortlists, offset: bool, fluency: bool) -> Matrix:
    found = features(shortlists)
    return np.sum([weight * found[name] for name, weight in WEIGHTS[offset, fluency].items()], axis=0)


def features(shortlists: Shortlists) -> dict[str, Matrix]:
    """Each of FEATURES, as (analogies, shortlist)."""
    words, x = [text.split() for text in shortlists.texts], shortlists.candidates
    bags, pairs = _bags(words), _bags([pairwise(["", *each, ""]) for each in words])
    a, b, c = shortlists.premises.T[:, :, None]
    shared = (bags @ bags.T).toarray()  # (texts, texts): words in common
    size = shared.diagonal()
    apart = size[:, None] + size - 2 * shared

    # Likelihoods compare only between near copies: a rare name costs more than a broken sentence does.
    fluency = (shortlists.likelihood @ [1, NATS_A_TOKEN]).astype(np.float32)
    near = (apart <= NEAR) & (shared > 0)
    is_premise = (x[:, :, None] == shortlists.premises[:, None]).any(axis=2)

    def deficit(others: Rows, counted: NDArray[np.bool_]) -> Matrix:
        """How much likelier than each candidate its likeliest near copy among `others` is."""
        best = np.zeros(x.shape, np.float32)
        for other, counts in zip(others.T[:, :, None], counted.T[:, :, None], strict=True):
            np.maximum(best, (fluency[other] - fluency[x]) * (near[other, x] & counts), out=best)
        return np.minimum(best, WORST_DEFICIT) / WORST_DEFICIT

    def change(first: Rows, second: Rows) -> Matrix:
        return apart[first, second] / (size[first] + size[second])

    def repeats(bags: csr_array, first: Rows, second: Rows, wanted_in_x: bool) -> Matrix:
        """Of the words that `second` has and `first` lacks, the share that c to x gains, or else loses."""
        edit = bags[second[:, 0]] > bags[first[:, 0]]
        of_c = edit.multiply(bags[c[:, 0]])
        possible = (edit - of_c if wanted_in_x else of_c).astype(np.float32)
        in_x = np.take_along_axis((possible @ bags.T).toarray(), x, axis=1)
        total = possible.sum(axis=1)[:, None]
        return (in_x if wanted_in_x else total - in_x) / np.maximum(edit.sum(axis=1)[:, None], 1)

    return {
        "calibrated": shortlists.scores.astype(np.float64),
        "is_premise": is_premise.astype(np.float64),
        "deficit": deficit(x, ~is_premise),
        "deficit_to_premise": deficit(shortlists.premises, np.ones(shortlists.premises.shape, bool)) ** 0.5,
        "added": repeats(bags, a, b, wanted_in_x=True),
        "removed": repeats(bags, b, a, wanted_in_x=False),
        "pairs_removed": repeats(pairs, b, a, wanted_in_x=False),
        "change_gap": np.abs(change(c, x) - change(a, b)),
        "length_gap": np.abs(size[x] - size[c] - size[b] + size[a]) / (1 + apart[a, b]),
    }


def _bags(texts: Sequence[Iterable[Hashable]]) -> csr_array:
    """Which words, or pairs of words, each text has. A second use in a text is a column of its own."""
    columns: dict[tuple[Hashable, int], int] = {}
    rows = [
        [
            columns.setdefault((word, use), len(columns))
            for word, n in Counter(text).items()
            for use in range(n)
        ]
        for text in texts
    ]
    flat = np.concatenate(rows)
    return csr_array((np.ones(len(flat), np.float32), flat, np.cumsum([0, *map(len, rows)])))
