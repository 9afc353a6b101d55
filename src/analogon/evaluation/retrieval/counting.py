"""The compiled pass that counts, for each analogy, the candidates that beat or tie its answer.

Scores come from a matrix product, each with a bound on its rounding error. A candidate that is within that
bound of the answer is scored again in float64, so rounding never decides a rank.
"""

from typing import Any

import numpy as np
from numba import njit

from analogon.evaluation.retrieval.outcomes import SAME_SCORE, SAME_VECTOR
from analogon.solvers.protocol import Formula

BLOCK = 512  # candidates at a time

_SUM, _PRODUCT, _DIRECTION, _LIKELY = map(int, Formula)
_ONE, _TWO, _FOUR = np.float32(1), np.float32(2), np.float32(4)
_SAME_POINT = np.float32(1e-12)  # a squared distance
_STRETCH = 64  # candidates; it divides BLOCK
_CLOSER = np.int32(1024)

# NaN marks a zero vector, which must compare false: so not "nnan".
_compiled = njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "arcp"})
_inlined = njit(inline="always", error_model="numpy")


@_inlined
def _score(formula: int, s0: Any, s1: Any, s2: Any, k0: Any, k1: Any, error: Any) -> tuple[Any, Any]:
    """A `Formula`, and how far off it can be if each product is off by `error`."""
    if formula == _SUM:
        return k0 * s0 + k1 * s1, error
    if formula == _LIKELY:  # s0 has passed through σ, once for all the analogies that share it
        return s0 * s1, error
    if formula == _PRODUCT:
        inverse = _ONE / (_TWO * (_ONE + s0) + _FOUR * k0)
        score = (_ONE + s1) * (_ONE + s2) * inverse
        return score, error * (_FOUR + _TWO * abs(score)) * abs(inverse)
    square = _TWO - _TWO * s1
    inverse = _ONE / np.sqrt(_SAME_POINT if square < _SAME_POINT else square)
    score = (s0 + k0) * (s1 - s1 if square < _SAME_POINT else inverse) + k1 * s1
    return score, error * (_TWO * inverse * (_ONE + inverse) + abs(k1))


@_inlined
def _exact(queries: Any, q: int, x: Any) -> float:
    probes, rows, k = queries.probes, queries.rows[q], queries.coefficients[q]
    squared_weights = queries.squared_weights[queries.weighting[rows[0]]]
    p0, p1, p2 = probes[rows[0]], probes[rows[1]], probes[rows[2]]
    s0 = s1 = s2 = square = 0.0
    for i in range(len(x)):
        value = np.float64(x[i])
        s0 += p0[i] * value
        s1 += p1[i] * value
        s2 += p2[i] * value
        square += squared_weights[i] * value * value
    scale = 1 / np.sqrt(square)
    s0 = 1 / (1 + np.exp(-s0 * scale - k[0])) if queries.formula == _LIKELY else s0 * scale
    return _score(queries.formula, s0, s1 * scale, s2 * scale, k[0], k[1], 0.0)[0]


@_compiled
def score_exactly(queries: Any, candidates: Any, analogy: Any, candidate: Any) -> Any:
    """The float64 score of each listed (analogy, candidate)."""
    scores = np.empty(len(analogy))
    for n in range(len(analogy)):
        scores[n] = _exact(queries, analogy[n], candidates[candidate[n]])
    return scores


@_inlined
def _same_vector(answers: Any, t: int, x: Any) -> bool:
    """Whether x and the answer of count t are one unit vector. Most differ within a few components."""
    d, length, peak = answers.vectors[answers.row[t]], answers.length[t], answers.peak[t]
    ratio = np.float64(x[peak]) / d[peak]
    if not ratio > 0:
        return False
    square = 0.0
    for i in range(len(x)):
        if abs(x[i] - ratio * d[i]) > 3 * SAME_VECTOR * ratio * length:
            return False
        square += np.float64(x[i]) ** 2
    scale, distance = 1 / np.sqrt(square), 0.0
    for i in range(len(x)):
        distance += (x[i] * scale - d[i] / length) ** 2
    return distance <= SAME_VECTOR**2


@_compiled
def same_vectors(answers: Any, analogy: Any, candidate: Any) -> Any:
    """Whether each listed real candidate has its analogy's answer's vector."""
    same = np.empty(len(analogy), np.bool_)
    for n in range(len(analogy)):
        same[n] = _same_vector(answers, analogy[n], answers.vectors[candidate[n]])
    return same


@_compiled
def squared_lengths(candidates: Any) -> Any:
    squares = np.empty((1, len(candidates)), candidates.dtype)
    for row in range(len(candidates)):
        total = candidates.dtype.type(0)
        for i in range(candidates.shape[1]):
            total += candidates[row, i] * candidates[row, i]
        squares[0, row] = total
    return squares


@_inlined
def _survey(formula: int, cosines: Any, rows: Any, k: Any, error: Any, bar: Any, floor: Any, at: Any) -> Any:
    """Of one stretch of candidates, how many surely count, or _CLOSER or more if any needs a closer look."""
    total = np.int32(0)
    for x in range(_STRETCH):
        column = np.uint64(at + x)
        s0, s1, s2 = cosines[rows[0], column], cosines[rows[1], column], cosines[rows[2], column]
        score, slack = _score(formula, s0, s1, s2, k[0], k[1], error)
        sure = score - slack > bar
        closer = (score > floor) | ((score + slack >= bar) ^ sure)
        total = np.int32(total + (_CLOSER if closer else np.int32(sure)))
    return total


@_inlined
def _all_below(cosines: Any, rows: Any, k: Any, low: Any) -> bool:
    """Most blocks hold no candidate that matters, and for `Formula.SUM` this is a quicker way to tell."""
    found = np.int32(0)
    for x in range(np.uint64(BLOCK)):
        found = np.int32(found + np.int32(k[0] * cosines[rows[0], x] + k[1] * cosines[rows[1], x] >= low))
    return found == 0


@_compiled
def count_block(
    queries: Any, tally: Any, bounds: Any, cosines: Any, block: Any, originals: Any, start: int, allowed: int
) -> int:
    """Add one block of candidates, which begins at row `start` of its pool, to the tally.

    cosines: (probes, BLOCK), the products with unit candidates, and NaN beyond the block's end.
    It returns how many candidates needed a pass over their vector, and gives up once that is over `allowed`.
    """
    formula, top, top_score, rough = queries.formula, tally.top, tally.top_score, cosines.dtype.type
    last, skip, skip_from, skip_to = top.shape[1] - 1, tally.skip, tally.skip_from, tally.skip_to
    passes = 0
    for t in range(len(tally.analogy)):
        if tally.is_brief[t] and tally.above[t]:
            continue
        q = tally.analogy[t]
        rows = np.uint64(queries.rows[q, 0]), np.uint64(queries.rows[q, 1]), np.uint64(queries.rows[q, 2])
        k = rough(queries.coefficients[q, 0]), rough(queries.coefficients[q, 1])
        reach, count = rough(bounds.reach * queries.gain[q]), tally.above[t]
        bar, floor = rough(tally.bar[t]), rough(top_score[t, last])
        skipped = skip[skip_from[t]] - start if skip_from[t] < skip_to[t] else BLOCK
        likely = formula == _SUM and count < start // BLOCK and skipped >= BLOCK
        if likely and _all_below(cosines, rows, k, min(floor, bar - _TWO * reach)):
            continue
        for at in range(0, len(block), _STRETCH):
            # A constant formula in each branch gives loops that vectorise.
            if formula == _SUM:
                found = _survey(_SUM, cosines, rows, k, reach, bar, floor, at)
            elif formula == _PRODUCT:
                found = _survey(_PRODUCT, cosines, rows, k, reach, bar, floor, at)
            elif formula == _LIKELY:
                found = _survey(_LIKELY, cosines, rows, k, reach, bar, floor, at)
            else:
                found = _survey(_DIRECTION, cosines, rows, k, reach, bar, floor, at)
            if found < _CLOSER and skipped >= at + _STRETCH:
                count += found
                continue
            for x in range(at, min(at + _STRETCH, len(block))):
                if x == skipped:
                    skip_from[t] += 1
                    skipped = skip[skip_from[t]] - start if skip_from[t] < skip_to[t] else BLOCK
                    continue
                column = np.uint64(x)
                s0, s1, s2 = cosines[rows[0], column], cosines[rows[1], column], cosines[rows[2], column]
                estimate, slack = _score(formula, s0, s1, s2, k[0], k[1], reach)
                score = np.float64(estimate)
                if abs(estimate - bar) <= slack:
                    gap = abs(score - tally.bar[t])
                    if bounds.precise and gap <= SAME_SCORE:
                        pass  # else an encoder whose vectors all agree would take hours
                    elif _same_vector(tally.answers, t, originals[x]):
                        score, passes = tally.bar[t], passes + 1
                    elif gap * bounds.reach <= slack * bounds.rounding:
                        score, passes = _exact(queries, q, block[x]), passes + 1
                    count += score >= tally.bar[t] - SAME_SCORE
                    tally.tied[t] += abs(score - tally.bar[t]) <= SAME_SCORE
                else:
                    count += estimate > bar
                if score > top_score[t, last]:
                    place = last
                    while place and score > top_score[t, place - 1]:
                        top[t, place], top_score[t, place] = top[t, place - 1], top_score[t, place - 1]
                        place -= 1
                    top[t, place], top_score[t, place] = start + x, score
                    floor = rough(top_score[t, last])
        tally.above[t] = count
        if passes > allowed:
            break
    return passes
