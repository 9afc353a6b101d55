"""Seeded simulations of how often intervals hold the truth, and equal systems are told apart."""

from itertools import product

import numpy as np
import pytest
from scipy.special import ndtri

from analogon.data.analogies import SetBuilder
from analogon.evaluation.comparisons import LEVEL, Design, Hits, compare
from analogon.evaluation.intervals import Resampled

# How much of an outcome is due to (a, b), to (c, d), and to the analogy itself. The last is like nearest-c.
EFFECTS = [(0, 0, 1), (0.3, 0.3, 1), (0.5, 1.5, 1), (1.5, 0.3, 1), (0, 1, 0)]
ACCURACIES = [0.1, 0.3, 0.5, 0.8]


def pair(relation, number):
    return f"a{relation}.{number}", [f"b{relation}.{number}"]


def of_pairs(count, rows, names=1):
    builder = SetBuilder()
    for name, r in product(range(names), range(count)):
        builder.add_pairs(f"{name}.{r}", [pair(r, i) for i in rows])
    return builder.build()


def of_questions(questions):
    builder = SetBuilder()
    builder.add_questions("r", [(pair(0, i), pair(0, j)) for i, j in questions])
    return builder.build()


def simulate(analogies, sample, macro, trials, shift=0.0):
    """The share of intervals that held the truth, and of tests that found a difference."""
    rng, design = np.random.default_rng(0), Design.of(analogies)
    a, c = np.concatenate([relation.quadruples for relation in analogies.relations])[:, [0, 2]].T
    texts, relations = len(analogies.texts), list(range(len(analogies.relations)))
    question = np.unique(a * texts + c, return_inverse=True)[1]

    def ease(effects):
        example, asked = rng.normal(size=(2, texts))
        parts = [example[a], asked[c], rng.normal(size=len(a))[question]]
        return np.dot(effects, parts) / np.linalg.norm(effects)

    held, found = [], []
    for effects, accuracy, _ in product(EFFECTS, ACCURACIES, range(trials // 20)):
        counted = rng.permutation(len(a)) < (sample or len(a))
        own = ease(effects)
        first, second = np.array([own, 0.6 * own + 0.8 * ease(effects) + shift]) < ndtri(accuracy)
        low, high = Resampled.of(analogies, first, counted).interval(relations, macro)
        assert 0 <= low < high <= 1
        held.append(low <= accuracy <= high)
        hits = (Hits(np.where(counted, each, np.nan)) for each in (first, second))
        found.append(compare(design, *hits, macro).p < LEVEL)
    return np.mean(held), np.mean(found)


INDEPENDENT = [(2 * i, 2 * i + 1) for i in range(60)]
DESIGNS = {  # the set, the size of its sample, macro, and the most coverage
    "pairs": (of_pairs(1, range(30)), None, False, 0.98),
    "repeated rows": (of_pairs(2, [*range(12)] * 2), None, False, 0.98),
    "a relation under two names": (of_pairs(1, range(20), names=2), None, True, 0.98),
    "independent questions, repeated": (of_questions(INDEPENDENT * 3), None, False, 1),
    "three pairs": (of_pairs(1, range(3)), None, False, 1),
    "six pairs": (of_pairs(1, range(6)), None, False, 1),
    "many relations of two pairs": (of_pairs(30, range(2)), None, True, 0.98),
    "many relations of four pairs": (of_pairs(20, range(4)), None, False, 0.98),
    "a sparse sample": (of_pairs(4, range(20)), 120, True, 0.98),
    "a cross product": (of_questions(product(range(12), range(12, 42))), None, False, 0.98),
}


@pytest.mark.parametrize("name", DESIGNS)
def test_intervals_hold_the_truth_and_equal_systems_are_not_told_apart(name):
    analogies, sample, macro, most = DESIGNS[name]
    held, found = simulate(analogies, sample, macro, 800)
    assert 0.93 <= held <= most
    assert found <= 0.07


@pytest.mark.parametrize(
    "name", ["pairs", "repeated rows", "many relations of four pairs", "a sparse sample"]
)
def test_a_real_gap_is_found(name):
    assert simulate(*DESIGNS[name][:3], trials=100, shift=0.8)[1] > 0.75
