"""The compiled pass that counts, for each analogy, the candidates that beat or tie its answer.

Scores come from a float32 matrix product, each with a bound on its rounding error. A candidate that is
within that bound of the answer is scored again in float64, so rounding never decides a rank that matters.
"""

from typing import Any

import numpy as np
from numba import njit

from analogon.solvers.protocol import Formula

BLOCK = 512  # candidates at a time; a multiple of 8 and under 2,040, so that byte counts cannot overflow
EXACT_RANKS = 100  # past this, float32 decides; else an encoder whose vectors all agree would take hours

_SUM, _PRODUCT = int(Formula.SUM), int(Formula.PRODUCT)
_ONE, _TWO, _FOUR = np.float32(1), np.float32(2), np.float32(4)
_SAME_POINT = np.float32(1e-12)  # a squared distance
_LOW_BITS = np.uint64(0x0101010101010101)
_COUNTED, _LOOK_CLOSER = 1, 2

# NaN marks a zero vector, which must compare false: so not "nnan".
_compiled = njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "arcp"})
_inlined = njit(inline="always", error_model="numpy")


@_inlined
def _score(formula: int, s0: Any, s1: Any, s2: Any, k0: Any, k1: Any, error: Any) -> tuple[Any, Any]:
    """A `Formula`, and how far off it can be if each product is off by `error`."""
    if formula == _SUM:
        return k0 * s0 + k1 * s1, error
    if formula == _PRODUCT:
        inverse = _ONE / (_TWO * (_ONE + s0) + _FOUR * k0)
        score = (_ONE + s1) * (_ONE + s2) * inverse
        return score, error * (_FOUR + _TWO * abs(score)) * abs(inverse)
    square = _TWO - _TWO * s1
    inverse = _ONE / np.sqrt(_SAME_POINT if square < _SAME_POINT else square)
    score = (s0 + k0) * (s1 - s1 if square < _SAME_POINT else inverse) + k1 * s1
    return score, error * (_TWO * inverse * (_ONE + inverse) + abs(k1))


@_inlined
def _exact(formula: int, probes: Any, rows: Any, k: Any, squared_weights: Any, x: Any) -> float:
    p0, p1, p2 = probes[rows[0]], probes[rows[1]], probes[rows[2]]
    s0 = s1 = s2 = square = 0.0
    for i in range(len(x)):
        value = np.float64(x[i])
        s0 += p0[i] * value
        s1 += p1[i] * value
        s2 += p2[i] * value
        square += squared_weights[i] * value * value
    scale = 1 / np.sqrt(square)
    return _score(formula, s0 * scale, s1 * scale, s2 * scale, k[0], k[1], 0.0)[0]


@_compiled
def score_exactly(queries: Any, candidates: Any, analogy: Any, candidate: Any) -> Any:
    """The float64 score of each listed (analogy, candidate)."""
    scores = np.empty(len(analogy))
    for n in range(len(analogy)):
        q = analogy[n]
        weights = queries.squared_weights[queries.weighting[q]]
        rows, k = queries.rows[q], queries.coefficients[q]
        scores[n] = _exact(queries.formula, queries.probes, rows, k, weights, candidates[candidate[n]])
    return scores


@_compiled
def squared_lengths(candidates: Any) -> Any:
    squares = np.empty((1, len(candidates)), np.float32)
    for row in range(len(candidates)):
        total = np.float32(0)
        for i in range(candidates.shape[1]):
            total += candidates[row, i] * candidates[row, i]
        squares[0, row] = total
    return squares


@_inlined
def _mark(
    formula: int,
    s0: Any,
    s1: Any,
    s2: Any,
    scale: Any,
    k0: Any,
    k1: Any,
    error: Any,
    bar: Any,
    floor: Any,
    marks: Any,
) -> None:
    for x in range(len(scale)):
        score, slack = _score(formula, s0[x] * scale[x], s1[x] * scale[x], s2[x] * scale[x], k0, k1, error)
        sure = score - slack > bar
        closer = (score > floor) | ((score + slack >= bar) & (not sure))
        marks[x] = np.uint8(sure) | (np.uint8(closer) << np.uint8(1))


@_compiled
def count_block(queries: Any, tally: Any, products: Any, scales: Any, block: Any, start: int) -> None:
    """Add one block of candidates, which begins at row `start` of its pool, to the tally.

    products: (probes, candidates). scales: (weightings, candidates), the inverse lengths.
    """
    marks = np.zeros(BLOCK, np.uint8)
    words = marks.view(np.uint64)  # eight marks at a time, since nearly all are alike
    formula, above, top, top_score = queries.formula, tally.above, tally.top, tally.top_score
    last = top.shape[1] - 1
    for t in range(len(tally.analogy)):
        q = tally.analogy[t]
        s0, s1, s2 = products[queries.rows[q, 0]], products[queries.rows[q, 1]], products[queries.rows[q, 2]]
        k0, k1 = np.float32(queries.coefficients[q, 0]), np.float32(queries.coefficients[q, 1])
        scale, error = scales[queries.weighting[q]], queries.error[q]
        bar, floor = np.float32(tally.bar[t]), top_score[t, last]
        # A constant formula in each branch gives three loops that vectorise.
        if formula == _SUM:
            _mark(_SUM, s0, s1, s2, scale, k0, k1, error, bar, floor, marks)
        elif formula == _PRODUCT:
            _mark(_PRODUCT, s0, s1, s2, scale, k0, k1, error, bar, floor, marks)
        else:
            _mark(_PRODUCT + 1, s0, s1, s2, scale, k0, k1, error, bar, floor, marks)

        while tally.skip_from[t] < tally.skip_to[t] and tally.skip[tally.skip_from[t]] < start + len(scale):
            marks[tally.skip[tally.skip_from[t]] - start] = 0
            tally.skip_from[t] += 1

        counts = closer = np.uint64(0)
        for w in range(BLOCK // 8):
            counts += words[w] & _LOW_BITS
            closer |= words[w] & ~_LOW_BITS
        for byte in range(8):
            above[t] += np.int32((counts >> np.uint64(8 * byte)) & np.uint64(255))
        if not closer:
            continue

        for w in range(BLOCK // 8):
            if not words[w] & ~_LOW_BITS:
                continue
            for x in range(8 * w, 8 * w + 8):
                if not marks[x] & _LOOK_CLOSER:
                    continue
                score, slack = _score(
                    formula, s0[x] * scale[x], s1[x] * scale[x], s2[x] * scale[x], k0, k1, error
                )
                if not marks[x] & _COUNTED and score + slack >= bar:
                    if above[t] < EXACT_RANKS:
                        weights, k = queries.squared_weights[queries.weighting[q]], queries.coefficients[q]
                        exact = _exact(formula, queries.probes, queries.rows[q], k, weights, block[x])
                        above[t] += exact >= tally.bar[t]
                        score = np.float32(exact)
                    else:
                        above[t] += score >= bar
                place = last
                if score > top_score[t, place]:
                    while place and score > top_score[t, place - 1]:
                        top[t, place], top_score[t, place] = top[t, place - 1], top_score[t, place - 1]
                        place -= 1
                    top[t, place], top_score[t, place] = start + x, score
