import numpy as np
import pytest

from analogon.data.analogies import SetBuilder
from analogon.evaluation.intervals import Resampled


def relations(count, pairs, name="r"):
    builder = SetBuilder()
    for r in range(count):
        builder.add_pairs(f"{name}{r}", [(f"a{r}.{i}", [f"b{r}.{i}"]) for i in range(pairs)])
    return builder.build()


def simulated_hits(analogies, rng, shift=0.0):
    """Some pairs are hard as a question and some poor as an example. With no shift, half are hits."""
    hits = []
    for relation in analogies.relations:
        example, question = rng.normal(size=(2, len(relation.pairs)))
        left, right = relation.questions.T
        hits.append(0.5 * example[left] + 1.5 * question[right] + rng.normal(size=len(left)) + shift > 0)
    return np.concatenate(hits)


@pytest.mark.parametrize(("count", "pairs"), [(1, 50), (4, 25)])
def test_intervals_cover_the_truth_95_times_in_100(count, pairs):
    rng, covered, binomial = np.random.default_rng(0), [], []
    for trial in range(400):
        analogies = relations(count, pairs, f"{trial}-")
        hits = simulated_hits(analogies, rng)
        low, high = Resampled.of(analogies, hits, np.ones(len(hits), bool)).interval(list(range(count)))
        covered.append(low <= 0.5 <= high)
        binomial.append(abs(hits.mean() - 0.5) <= 1.96 * np.sqrt(0.25 / len(hits)))
    assert 0.92 <= np.mean(covered) <= 0.98
    assert np.mean(binomial) < 0.5


def test_no_hits_still_leave_room_for_some():
    analogies = relations(1, 50)
    nothing = np.zeros(len(analogies), bool)
    assert Resampled.of(analogies, nothing, ~nothing).interval([0]) == pytest.approx((0, 0.0711), abs=1e-4)
    assert Resampled.of(analogies, nothing, nothing).interval([0]) == (None, None)
