import numpy as np
import pytest
from scipy.linalg import fractional_matrix_power

import analogon
from analogon.solvers.calibrated import Calibration
from analogon.solvers.protocol import unit


class Table:
    def __init__(self, vectors):
        self.vectors = vectors

    def encode(self, texts):
        return np.array([self.vectors[text] for text in texts])


@pytest.fixture
def cone(tmp_path):
    """Twelve pairs and thirty distractors whose vectors share an axis, and vary most along a few others."""
    rng = np.random.default_rng(0)
    pairs, made = [(f"a {n}", f"b {n}") for n in range(12)], [f"x {n}" for n in range(30)]
    (tmp_path / "pairs.tsv").write_text("".join(f"{a}\t{b}\n" for a, b in pairs))
    (tmp_path / "made.txt").write_text("\n".join(made))
    texts = [text for pair in pairs for text in pair] + made
    vectors = rng.normal(size=(len(texts), 8)) * np.geomspace(3, 0.1, 8)
    vectors[1:24:2] += vectors[:24:2] + rng.normal(size=8)
    return texts, (vectors + 5).astype(np.float32)


@pytest.mark.parametrize(("candidates", "count"), [("premises", 24), ("both", 54)])
@pytest.mark.parametrize("offset", [True, False])
def test_ranks_follow_the_documented_formula(cone, tmp_path, candidates, count, offset):
    texts, vectors = cone
    x = unit(vectors[:count])
    spread = np.cov(x.T, bias=True)
    x = unit(
        (x - x.mean(0)) @ fractional_matrix_power(spread * 8 / np.trace(spread) + 0.1 * np.eye(8), -0.125)
    )
    found = analogon.retrieve(
        tmp_path / "pairs.tsv",
        Table(dict(zip(texts, vectors, strict=True))),
        {"method": "calibrated", "offset": offset},
        candidates,
        distractors=tmp_path / "made.txt" if candidates == "both" else None,
        per_analogy=True,
    ).to_pylist()
    assert len({row["rank"] for row in found}) > 5
    for row in found:
        a, b, c = (x[texts.index(row[term])] for term in "abc")
        scores = unit(x - c) @ unit(b - a) + 0.5 * x @ c if offset else x @ c
        assert row["rank"] == (scores >= scores[texts.index(row["d"])] - 1e-6).sum()


def test_the_calibration_does_not_know_which_pool_a_vector_is_in(cone):
    _, vectors = cone
    one, other = (Calibration.fit(np.split(vectors, [at]), 0.125).apply(vectors) for at in (5, 40))
    np.testing.assert_allclose(one @ one.T, other @ other.T, atol=1e-6)


def test_an_unknown_texts_zero_vector_stays_zero_and_moves_no_other(cone):
    _, vectors = cone
    padded = np.vstack([vectors, np.zeros((9, 8), np.float32)])
    found = Calibration.fit([padded], 0.125).apply(padded)
    assert not found[-9:].any()
    np.testing.assert_allclose(found[:-9], Calibration.fit([vectors], 0.125).apply(vectors), atol=1e-6)
