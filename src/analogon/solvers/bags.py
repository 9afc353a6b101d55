"""Texts as bags of words, and compiled comparisons of just those pairs that are asked for."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.sparse import csr_array

from analogon.solvers.protocol import Rows


def bags_of(texts: Sequence[Iterable[Hashable]]) -> csr_array:
    """Which words, or pairs of words, each text has. A second use in a text is a column of its own."""
    columns: dict[tuple[Hashable, int], int] = {}
    uses = ([(word, use) for word, n in Counter(text).items() for use in range(n)] for text in texts)
    rows = [[columns.setdefault(use, len(columns)) for use in own] for own in uses]
    flat = np.concatenate(rows)
    return csr_array((np.ones(len(flat), np.float32), flat, np.cumsum([0, *map(len, rows)])))


def in_common(left: csr_array, first: Rows, right: csr_array, second: Rows) -> NDArray[np.float32]:
    """(n, k): how many words row first[n] of `left` shares with row second[n, k] of `right`."""
    held = np.zeros(right.shape[1], np.bool_)
    return _in_common(_lists(left), first.astype(np.int64), _lists(right), second.astype(np.int64), held)


def best_gain(bags: csr_array, values: NDArray[np.float32], texts: Rows, others: Rows, near: int) -> NDArray:
    """(n, k): the most by which a near copy of texts[n, k] among others[n] exceeds its value, or 0.

    A near copy shares a word, and has gained and lost `near` words or fewer in all. Others of -1 are none.
    """
    return _best_gain(_lists(bags), values, texts.astype(np.int64), others.astype(np.int64), near)


def _lists(bags: csr_array) -> tuple[Rows, Rows]:
    bags.sort_indices()
    return bags.indptr.astype(np.int64), bags.indices.astype(np.int64)


@njit(cache=True)
def _in_common(left: Any, first: Any, right: Any, second: Any, held: Any) -> Any:
    counts = np.zeros(second.shape, np.float32)
    for n in range(len(first)):
        words = left[1][left[0][first[n]] : left[0][first[n] + 1]]
        held[words] = True
        for k, text in enumerate(second[n]):
            count = 0
            for place in range(right[0][text], right[0][text + 1]):
                count += held[right[1][place]]
            counts[n, k] = count
        held[words] = False
    return counts


@njit(cache=True)
def _best_gain(bags: Any, values: Any, texts: Any, others: Any, near: int) -> Any:
    starts, words = bags
    best = np.zeros(texts.shape, np.float32)
    for n in range(len(texts)):
        for k, text in enumerate(texts[n]):
            for other in others[n]:
                if other < 0 or values[other] - values[text] <= best[n, k]:
                    continue
                i, j, i_end, j_end = starts[text], starts[other], starts[text + 1], starts[other + 1]
                shared = apart = 0
                while i < i_end and j < j_end and apart + abs(i_end - i - j_end + j) <= near:
                    left, right = words[i] <= words[j], words[j] <= words[i]
                    shared, apart, i, j = shared + (left & right), apart + (left ^ right), i + left, j + right
                if shared and apart + i_end - i + j_end - j <= near:
                    best[n, k] = values[other] - values[text]
    return best
