import numpy as np
import pytest

from analogon.data.analogies import SetBuilder
from analogon.evaluation.comparisons import LEVEL, Design, Hits, compare, holm

TRIALS = 1000


def design(*sizes):
    builder = SetBuilder()
    for r, size in enumerate(sizes):
        builder.add_pairs(f"r{r}", [(f"a{r}.{i}", [f"b{r}.{i}"]) for i in range(size)])
    return Design.of(builder.build())


def systems(design, rng, shifts=(0, 0), own=0.7):
    """Systems find the same pairs hard, and each has pairs of its own that it is good or bad at."""
    left, right = design.sides(np.arange(len(design.analogies)))

    def ease():
        example, question = rng.normal(size=(2, len(design.pairs)))
        return 0.5 * example[left] + 1.5 * question[right]

    shared = ease()
    return [(shared + own * ease() + rng.normal(size=len(shared)) + s > 0).astype(float) for s in shifts]


@pytest.mark.parametrize(
    ("sizes", "own", "answered", "macro", "least"),
    [
        ([50], 0.7, 1, False, 0.03),
        ([25] * 4, 0, 1, False, 0),
        ([5, 10, 40], 0.7, 1, True, 0.02),
        ([24] * 24, 0.7, 0.01, True, 0.01),
        ([2] * 100, 0.7, 1, False, 0.03),
        ([5], 0.7, 1, False, 0),
    ],
)
def test_equal_systems_are_told_apart_at_most_5_times_in_100(sizes, own, answered, macro, least):
    rng, asked, errors = np.random.default_rng(0), design(*sizes), []
    for _ in range(TRIALS):
        first, second = systems(asked, rng, own=own)
        first[rng.random(len(first)) >= answered] = np.nan
        errors.append(compare(asked, Hits(first), Hits(second), macro).p < LEVEL)
    assert least <= np.mean(errors) <= 0.065  # two standard errors of the simulation above 0.05


def test_a_real_gap_is_found_and_its_interval_covers_the_truth():
    from scipy.stats import norm

    rng, asked = np.random.default_rng(1), design(50, 50, 50, 50)
    truth = norm.cdf(0.5 / np.sqrt(2.5 * (1 + 0.7**2) + 1)) - 0.5
    found = [compare(asked, *map(Hits, systems(asked, rng, (0.5, 0)))) for _ in range(400)]
    assert 0.92 <= np.mean([each.low <= truth <= each.high for each in found]) <= 0.98
    assert np.mean([each.p < LEVEL for each in found]) > 0.9


def test_a_sorted_leaderboard_of_tied_couples_rarely_splits_any():
    rng, asked, corrected, plain = np.random.default_rng(2), design(30, 30), [], []
    for _ in range(300):
        ranked = sorted(systems(asked, rng, np.repeat([-3, -1, 1, 3], 2)), key=np.mean)
        p = [compare(asked, Hits(ranked[i + 1]), Hits(ranked[i])).p for i in range(7)]
        corrected.append(min(holm(p)[::2]) < LEVEL)
        plain.append(min(p[::2]) < LEVEL)
    assert np.mean(corrected) <= 0.075 < np.mean(plain)


def test_the_luck_of_seeds_is_not_a_difference():
    rng, asked, errors, blind = np.random.default_rng(3), design(50, 50), [], []
    for _ in range(300):
        runs = np.reshape(systems(asked, rng, rng.normal(size=6)), (2, 3, -1))
        errors.append(
            compare(asked, *(Hits(r.mean(axis=0), r.mean(axis=1).tolist()) for r in runs)).p < LEVEL
        )
        blind.append(compare(asked, *(Hits(r.mean(axis=0)) for r in runs)).p < LEVEL)
    assert np.mean(errors) <= 0.075
    assert np.mean(blind) > 0.5


def test_only_analogies_that_count_for_both_are_compared():
    asked, nan = design(2, 3), np.nan
    first, second = Hits(np.array([1, nan, 1, 1, 0, 0, 1, 1])), Hits(np.array([0, 1, 1, 0, 0, 0, nan, nan]))
    assert (compare(asked, first, second).n, compare(asked, first, second).value) == (5, pytest.approx(0.4))
    assert compare(asked, first, second, macro=True).value == pytest.approx((1 + 1 / 4) / 2)
    assert compare(asked, first, first).p == 1
    assert compare(asked, first, Hits(np.full(8, nan))) is None


def test_holm_matches_a_worked_example():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([]) == []
