from collections import Counter, defaultdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from loaded import load_solver

from analogon.data.analogies import SetBuilder
from analogon.data.named import read_named
from analogon.data.sample import spell_out
from analogon.evaluation.blind import blind_ceiling
from analogon.evaluation.intervals import by_relation, groups
from analogon.evaluation.retrieval.outcomes import combine
from analogon.evaluation.retrieval.ranks import rank
from analogon.evaluation.retrieval.space import Space

SEEDED = settings(max_examples=60, deadline=None, derandomize=True, database=None)
PAIRS = st.tuples(st.sampled_from("pqr"), st.lists(st.sampled_from("pxyz"), min_size=1, max_size=3))


@pytest.mark.parametrize(
    ("name", "value"),
    [("sats", 1), ("starter", 1), ("google", 0.8815), ("bats", 0.738), ("msr", 0.6115), ("costra", 0.092)],
)
def test_the_named_sets_have_their_known_ceilings(public_data, name, value):
    found = blind_ceiling(read_named(name).select(None))["overall", "all"]
    assert found == pytest.approx(value, abs=5e-4 if name == "costra" else 5e-5)


def counted(asked):
    right = defaultdict(Counter)
    for analogy in asked:
        right[analogy.c].update(analogy.accepted)
    return sum(max(each.values()) for each in right.values()) / len(asked) if asked else None


@SEEDED
@given(
    st.lists(st.tuples(st.lists(PAIRS, min_size=2, max_size=4), st.booleans()), min_size=1, max_size=4),
    st.data(),
)
def test_each_group_has_the_ceiling_that_counting_its_analogies_gives(relations, data):
    builder = SetBuilder()
    for i, (pairs, is_listed) in enumerate(relations):
        if is_listed:
            builder.add_questions(f"r{i}", [(pairs[0], each) for each in pairs], f"k{i % 2}")
        else:
            builder.add_pairs(f"r{i}", pairs, f"k{i % 2}")
    analogies = builder.build()
    some = np.array(sorted(data.draw(st.sets(st.integers(0, len(analogies) - 1)))), dtype=np.int64)
    for numbers in (None, some):
        asked = spell_out(analogies, np.arange(len(analogies)) if numbers is None else numbers)
        expected = {
            (level, name): counted([each for each in asked if int(each.relation[1:]) in members])
            for level, name, members in groups(analogies)
        }
        found = blind_ceiling(analogies, numbers)
        assert (list(found), found) == (list(expected), pytest.approx(expected, abs=1e-12))


@SEEDED
@given(st.integers(2, 6), st.integers(1, 5), st.floats(0.05, 2), st.integers(0, 1000))
def test_on_any_grid_the_text_nearest_to_c_stays_under_the_ceiling(bases, relations, noise, seed):
    """A text may stand in several cells of its row, and a cell may have several."""
    rng, builder = np.random.default_rng(seed), SetBuilder()
    for relation in range(relations):
        cells = [
            [f"{i} {k}" for k in rng.integers(2 * relations, size=rng.integers(1, 3))] for i in range(bases)
        ]
        builder.add_pairs(
            f"r{relation}", [(str(i), cell) for i, cell in enumerate(cells)], f"k{relation % 2}"
        )
    grid = builder.build()
    items = rng.normal(size=(bases, 8))[[int(text[0]) for text in grid.texts]]
    items = (items + noise * rng.normal(size=items.shape)).astype(np.float32)
    ranks = rank(grid, Space.of_texts(items, grid.texts), load_solver("nearest-c"))
    hits, ceilings = by_relation(grid, combine(ranks, None, False).rank == 1), blind_ceiling(grid)
    for level, name, members in groups(grid):
        assert np.hstack([hits[i] for i in members]).mean() <= ceilings[level, name] + 1e-12
