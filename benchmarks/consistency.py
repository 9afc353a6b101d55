"""PCS on SATS's shape, beside scikit-learn's cosines and ROC area."""

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.preprocessing import normalize

from analogon.data.analogies import AnalogySet
from analogon.evaluation.retrieval.consistency import SHUFFLES, consistency_rows, mismatch
from analogon.evaluation.retrieval.space import Space
from benchmarks.inputs import random_vectors
from benchmarks.measure import Result, timed
from benchmarks.ranking import sats_like


def plain(analogies: AnalogySet, items: np.ndarray) -> float:
    rng, vectors, areas = np.random.default_rng(0), normalize(items), []
    for relation in analogies.relations:
        first, second = relation.pairs.T
        upper = np.triu_indices(len(first), 1)
        true = cosine_similarity(vectors[second] - vectors[first])[upper]
        for _ in range(SHUFFLES):
            false = cosine_similarity(vectors[second[mismatch(second, rng)]] - vectors[first])[upper]
            areas.append(roc_auc_score(np.repeat([1, 0], len(true)), np.concatenate([true, false])))
    return float(np.mean(areas))


def run() -> list[Result]:
    analogies, items, _ = sats_like()
    items[1::2] += 8 * random_vectors(*items[1::2].shape)  # or every shuffle would be told apart
    seconds, rows = timed(
        lambda: consistency_rows(analogies, Space.of_texts(items, analogies.texts)), repeats=2
    )
    peer_seconds, expected = timed(lambda: plain(analogies, items))
    assert abs(rows[0]["pcs"] - expected) < 0.002, (rows[0]["pcs"], expected)
    note = f"PCS {expected:.3f} within 0.002; ours includes OCS and `nearest_is_b`"
    return [
        Result("PCS of 32 relations of 50 pairs, 768 wide", seconds, "scikit-learn", peer_seconds, 2, note)
    ]
