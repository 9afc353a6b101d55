"""The rows of a large matrix that are nearest to each query, by cosine."""

import numpy as np
from numpy.typing import NDArray

from analogon.encoders.vector_files import Vectors
from analogon.progress import progress

_QUERIES = 2048
_ROWS = 2048  # a block of scores is 16 MB

type Hits = tuple[NDArray[np.intp], NDArray[np.intp], Vectors]  # queries, rows and scores


def nearest_rows(queries: Vectors, matrix: Vectors, count: int) -> NDArray[np.intp]:
    """(queries, count) rows, the nearest first and the earliest of equals first. A zero row scores zero."""
    count = min(count, len(matrix))
    nearest = np.empty((len(queries), count), np.intp)
    step = max(_ROWS, count)
    with progress("Finding neighbours", len(queries) * len(matrix), "products") as bar:
        for first in range(0, len(queries), _QUERIES):
            batch = _unit(queries[first : first + _QUERIES])
            hits: list[Hits] = []
            for start in range(0, len(matrix), step):
                scores = batch @ _unit(matrix[start : start + step]).T
                if not start:
                    floor = np.nextafter(np.partition(scores, -count)[:, -count], -np.inf)
                # Few rows beat a query's worst kept neighbour, so only those are ever sorted.
                query, row = np.divmod(np.flatnonzero(scores > floor[:, None]), scores.shape[1])
                hits.append((query, row + start, scores[query, row]))
                if sum(len(hit[0]) for hit in hits) > 2 * count * len(batch):
                    hits = [_best(hits, len(batch), count)]
                    floor = hits[0][2][count - 1 :: count]
                bar.update(scores.size)
            nearest[first : first + _QUERIES] = _best(hits, len(batch), count)[1].reshape(-1, count)
    return nearest


def _unit(vectors: Vectors) -> Vectors:
    norms = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    norms[norms == 0] = 1
    return vectors / norms[:, None]


def _best(hits: list[Hits], queries: int, count: int) -> Hits:
    query, row, score = map(np.concatenate, zip(*hits, strict=True))
    order = np.lexsort((-score, query))  # stable, and equal scores arrive in the order of their rows
    starts = np.searchsorted(query[order], np.arange(queries))
    kept = order[(starts[:, None] + np.arange(count)).ravel()]
    return query[kept], row[kept], score[kept]
