import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from analogon.data.analogies import SetBuilder
from analogon.evaluation.retrieval.outcomes import combine
from analogon.evaluation.retrieval.ranks import rank
from analogon.evaluation.retrieval.space import Space
from analogon.kinds import Place
from analogon.solvers.lrcos import LrCos

PAIRS = 10


@pytest.mark.parametrize("negatives", [0, 10_000])
def test_ranks_are_those_of_plain_scikit_learn(negatives):
    """With no random negatives, or with every candidate as one, there is no draw to agree on."""
    rng, builder = np.random.default_rng(0), SetBuilder()
    builder.add_pairs("r", [(f"a{i}", [f"b{i}"]) for i in range(PAIRS)])
    analogies, vectors = builder.build(), rng.normal(size=(700, 12)).astype(np.float32)
    vectors[1 : 2 * PAIRS : 2] += 0.7 * vectors[: 2 * PAIRS : 2] + rng.normal(size=12)
    space = Space.of_vocabulary(vectors, [[row] for row in range(2 * PAIRS)])
    found = combine(
        rank(analogies, space, LrCos(method="lrcos", negatives=negatives).load(Place())), None, False
    )

    x = vectors / np.linalg.norm(vectors.astype(float), axis=1, keepdims=True)
    (relation,), scores = analogies.relations, {}
    for c, d in relation.pairs:
        a, b = relation.pairs[relation.pairs[:, 0] != c].T
        others = [*a, *(np.setdiff1d(np.arange(len(x)), b) if negatives else [])]
        peer = LogisticRegression(class_weight="balanced", solver="newton-cholesky", tol=1e-10)
        peer.fit(x[[*b, *others]], [1] * len(b) + [0] * len(others))
        scores[c, d] = peer.predict_proba(x)[:, 1] * (x @ x[c])
    expected = [
        1 + (np.delete(scores[c, d], [a, b, c]) > scores[c, d][d]).sum() for a, b, c, d in relation.quadruples
    ]
    assert found.rank.tolist() == expected and len(set(expected)) > 3
    best = [np.delete(scores[c, d], [a, b, c]).max() for a, b, c, d in relation.quadruples]
    np.testing.assert_allclose(found.top_score[:, 0], best, atol=1e-6)
