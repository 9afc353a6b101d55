"""Where a set's texts stand among the candidates."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
from numpy.typing import NDArray

type Rows = NDArray[np.int64]


@dataclass(frozen=True)
class Ragged:
    """A list of lists of rows."""

    starts: Rows  # (lists + 1,)
    values: Rows

    @classmethod
    def of(cls, lists: Sequence[Sequence[int]]) -> Ragged:
        sizes = np.fromiter(map(len, lists), np.int64, len(lists))
        return cls(np.append(0, sizes.cumsum()), np.fromiter(chain.from_iterable(lists), np.int64))

    def without(self, emptied: NDArray[np.bool_]) -> Ragged:
        sizes = np.diff(self.starts)
        return Ragged(np.append(0, (sizes * ~emptied).cumsum()), self.values[~emptied.repeat(sizes)])

    def gather(self, which: NDArray[np.integer]) -> tuple[Rows, Rows]:
        """The values of the chosen lists, and for each value its list's place in `which`."""
        sizes = self.starts[which + 1] - self.starts[which]
        owner = np.repeat(np.arange(len(which)), sizes)
        shift = self.starts[which] - sizes.cumsum() + sizes
        return self.values[np.arange(len(owner)) + shift[owner]], owner


def folds_apart(texts: Sequence[str]) -> bool:
    """Whether distinct texts stay distinct in upper case. Turkish sınır and sinir, or Maße and Masse, do not."""
    return len(set(map(str.upper, texts))) == len(texts)


@dataclass(frozen=True)
class Space:
    """The pool of real candidates: a set's own texts, or a vocabulary."""

    vectors: NDArray[np.float32]  # (candidates, width), of any length; a zero vector is never retrieved
    variants: Ragged  # for each text, the rows that count as it, earliest first; none if it is unknown

    @classmethod
    def of_vocabulary(cls, vectors: NDArray[np.float32], variants: Sequence[Sequence[int]]) -> Space:
        vectors = np.asarray(vectors, dtype=np.float32)
        used = np.unique(Ragged.of(variants).values)
        zero = set(used[~vectors[used].any(axis=1)].tolist())
        return cls(vectors, Ragged.of([[row for row in rows if row not in zero] for rows in variants]))

    @classmethod
    def of_texts(cls, vectors: NDArray[np.float32], texts: Sequence[str], fold: bool = False) -> Space:
        """One row a text. With `fold`, texts that are equal in upper case count as one."""
        if not fold:
            return cls.of_vocabulary(vectors, [[row] for row in range(len(texts))])
        rows = defaultdict(list)
        for row, text in enumerate(texts):
            rows[text.upper()].append(row)
        return cls.of_vocabulary(vectors, [rows[text.upper()] for text in texts])

    @cached_property
    def row(self) -> Rows:
        """For each text, the row that stands for it in a query, or -1."""
        starts = self.variants.starts
        return np.where(starts[1:] > starts[:-1], np.append(self.variants.values, -1)[starts[:-1]], -1)
