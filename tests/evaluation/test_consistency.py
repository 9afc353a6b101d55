from itertools import combinations

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from analogon.data.analogies import SetBuilder
from analogon.evaluation.retrieval.consistency import SHUFFLES, consistency_rows, mismatch, offset_consistency
from analogon.evaluation.retrieval.space import Space
from analogon.notes import taking_notes


def test_pcs_is_the_roc_area_against_shuffled_pairs():
    rng = np.random.default_rng(0)
    first = rng.normal(size=(9, 6))
    second, answers = 0.3 * first + rng.normal(size=(9, 6)) + 0.5, np.arange(9)

    def cosines(offsets):
        return [u @ v / np.linalg.norm(u) / np.linalg.norm(v) for u, v in combinations(offsets, 2)]

    true, rng = cosines(second - first), np.random.default_rng(1)
    shuffled = [cosines(second[mismatch(answers, rng)] - first) for _ in range(SHUFFLES)]
    expected = np.mean([roc_auc_score([1] * 36 + [0] * 36, true + each) for each in shuffled])
    assert offset_consistency(first, second, answers, np.random.default_rng(1)) == pytest.approx(
        (expected, np.mean(true))
    )


@given(st.lists(st.integers(0, 3), min_size=2, max_size=20), st.integers(0, 99))
def test_a_shuffle_gives_no_pair_its_own_answer(answers, seed):
    answers = np.array(answers)
    assume(2 * np.bincount(answers).max() <= len(answers))
    order = mismatch(answers, np.random.default_rng(seed))
    assert sorted(order) == list(range(len(answers)))
    assert (answers[order] != answers).all()


def test_a_relation_with_one_dominant_answer_has_no_pcs_and_says_so():
    builder = SetBuilder()
    builder.add_pairs("kinds", [("oak", ["tree"]), ("elm", ["tree"]), ("cod", ["fish"])])
    analogies = builder.build()
    vectors = np.array([[1, 0.1, 0], [1, 0, 0], [1, 0.15, 0], [0, 0, 1], [0, 0.1, 1]], np.float32)
    with taking_notes() as notes:
        overall = consistency_rows(analogies, Space.of_texts(vectors, analogies.texts))[0]
    assert overall["pcs"] is None
    assert overall["nearest_is_b"] == pytest.approx(1 / 3)
    assert notes == ["1 relation(s) have no PCS, as one answer covers over half their pairs: 'kinds'."]
