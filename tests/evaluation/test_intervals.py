import tracemalloc
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binomtest

import analogon
from analogon.data.analogies import SetBuilder
from analogon.evaluation.design import Design, Links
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


def pair(number):
    return f"a{number}", [f"b{number}"]


def interval(builder, hit, macro=False):
    """Of a system that is right where `hit` holds for the numbers of the two pairs."""
    analogies = builder.build()
    asked = np.concatenate([relation.quadruples for relation in analogies.relations])
    hits = np.array([hit(int(analogies.texts[a][1:]), int(analogies.texts[c][1:])) for a, _, c, _ in asked])
    resampled = Resampled.of(analogies, hits, np.ones(len(hits), bool))
    return resampled.interval(list(range(len(analogies.relations))), macro)


def test_one_of_two_gets_the_exact_binomial_interval(tmp_path, monkeypatch):
    monkeypatch.setenv("ANALOGON_RESULTS", str(tmp_path))
    folder = Path(__file__).parents[1] / "faults/tiny-interval"
    row = analogon.retrieve(str(folder / "two.tsv"), encoder=str(folder / "v.txt")).to_pylist()[0]
    assert [row["top1"], row["top1_low"], row["top1_high"]] == pytest.approx([0.5, 0.013, 0.987], abs=5e-4)


@pytest.mark.parametrize("right", [0, 1, 7, 20])
@pytest.mark.parametrize(("repeats", "names", "one_example"), [(1, 1, False), (3, 2, False), (1, 1, True)])
def test_independent_questions_get_the_exact_binomial_interval(right, repeats, names, one_example):
    builder = SetBuilder()
    for name in range(names):
        questions = [(pair(100 if one_example else 100 + i), pair(i)) for i in range(20)]
        builder.add_questions(f"r{name}", questions * repeats)
    assert interval(builder, lambda _, c: c < right) == pytest.approx(binomtest(right, 20).proportion_ci())


@pytest.mark.parametrize("pairs", [2, 3, 5, 20])
@pytest.mark.parametrize(("repeats", "names"), [(2, 1), (1, 3)])
def test_repeated_rows_and_relations_are_no_new_evidence(pairs, repeats, names):
    once, again, rows = SetBuilder(), SetBuilder(), [pair(i) for i in range(pairs)]
    once.add_pairs("r", rows)
    for name in range(names):
        again.add_pairs(f"r{name}", rows * repeats)

    def hit(a, c):
        return a != c and (c % 3 == 0 or a % 4 == 2)

    assert interval(again, hit) == pytest.approx(interval(once, hit))


@pytest.mark.parametrize("macro", [False, True])
def test_every_interval_has_width_and_holds_its_estimate(macro):
    rng = np.random.default_rng(0)
    for _ in range(500):
        builder = SetBuilder()
        for r in range(count := rng.integers(1, 4)):
            builder.add_pairs(f"r{r}", [pair(i) for i in rng.integers(8, size=rng.integers(2, 7))])
        analogies = builder.build()
        relation = np.repeat(range(count), np.diff(analogies.starts))
        hits = rng.random(len(relation)) < rng.choice([0, 0.1, 0.5, 1], count)[relation]
        counted = rng.permutation(len(hits)) <= rng.integers(len(hits))
        shares = [hits[counted & (relation == r)].mean() for r in np.unique(relation[counted])]
        low, high = Resampled.of(analogies, hits, counted).interval(list(range(count)), macro)
        assert 0 <= low <= (np.mean(shares) if macro else hits[counted].mean()) <= high <= 1
        assert high - low > 0.05


def test_one_answer_among_nine_million_analogies_takes_little_memory():
    analogies = relations(1, 3000)
    counted = np.zeros(len(analogies), bool)
    counted[5_000_000] = True
    tracemalloc.start()
    found = Resampled.of(analogies, counted, counted).interval([0])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == pytest.approx((0.025, 1))
    assert peak < 5e6


def test_the_pairs_of_an_analogy_are_those_of_its_question():
    analogies = relations(2, 5)
    expected = np.concatenate([each.questions + 5 * r for r, each in enumerate(analogies.relations)])
    assert Design.of(analogies).sides(np.arange(0, 40, 3)).T.tolist() == expected[::3].tolist()


def test_sums_over_links_equal_a_plain_loop():
    rng = np.random.default_rng(0)
    sides, values = rng.integers(6, size=(2, 30)), rng.normal(size=30)
    expected = np.zeros((4, 30))
    for (i, one), (j, other) in product(enumerate(sides.T), repeat=2):
        expected[:, i] += values[j] * np.array([all(one == other), *(one == other), bool({*one} & {*other})])
    np.testing.assert_allclose(Links.of(sides).sums(values), expected)
