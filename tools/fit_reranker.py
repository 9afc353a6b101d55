"""Fit the reranked solver's weights on train and validation relations, and print them.

python tools/fit_reranker.py
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from analogon.config.schema import parse_config
from analogon.evaluation.retrieval.reranking import is_answer, shortlists
from analogon.solvers import reranked
from analogon.stages.cell import Accuracy
from analogon.store.stage import Job
from analogon.sweep.direct import default_store
from analogon.sweep.plan import plan

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
RUNS = [("sats", "FacebookAI/roberta-base"), ("sats", MINILM), ("starter", MINILM)]
EVERY = 15  # of the analogies, one in so many is used


def examples(dataset: str, encoder: str, offset: bool) -> tuple[np.ndarray, np.ndarray]:
    """Features, as (analogies, shortlist, features), and which candidate is the answer."""
    sweep = {
        "datasets": [dataset],
        "encoders": [encoder],
        "solvers": ["r"],
        "candidates": ["both"],
        "pcs": False,
    }
    sweeps = [sweep | {"split": split} for split in ("train", "validation")]
    config = parse_config({"solvers": {"r": {"method": "reranked", "offset": offset}}, "sweeps": sweeps})
    features, answers = [], []
    for cell in plan(config).cells:
        store, stage = default_store(), cell.stage
        assert isinstance(stage, Accuracy)
        job = Job(store.folder, (scored := store.get(stage).path), scored, "cpu")
        _, outcomes = stage.outcomes(job)
        for group, lists in shortlists(outcomes, stage.reading(job, outcomes)):
            some = {name: getattr(lists, name)[::EVERY] for name in ("premises", "candidates", "scores")}
            features.append(np.stack(list(reranked.features(replace(lists, **some)).values()), axis=2))
            answers.append(is_answer(outcomes)[group][::EVERY])
    return np.concatenate(features), np.concatenate(answers)


def fit(runs: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """Softmax regression over each shortlist that holds its answer. Every run weighs the same."""
    listed = [(x[y.any(axis=1)], y[y.any(axis=1)]) for x, y in runs]

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        total, gradient = 0.0, np.zeros_like(weights)
        for x, y in listed:
            log_p = log_softmax(x @ weights, axis=1)
            total -= log_p[y].mean()
            gradient += np.tensordot(np.exp(log_p) - y, x, 2) / len(x)
        return total, gradient

    return minimize(loss, np.zeros(runs[0][0].shape[2]), jac=True, method="BFGS", tol=1e-4).x


def main() -> None:
    for offset in (True, False):
        runs = [examples(dataset, encoder, offset) for dataset, encoder in RUNS]
        for fluency in (True, False):
            left_out = (() if offset else reranked.OFFSET_FEATURES) + (
                () if fluency else reranked.FLUENCY_FEATURES
            )
            names = [name for name in reranked.FEATURES if name not in left_out]
            chosen = [(x[..., [reranked.FEATURES.index(name) for name in names]], y) for x, y in runs]
            weights = fit(chosen)
            top1 = [
                y[np.arange(len(y)), (x @ weights).argmax(axis=1)].mean().round(3).item() for x, y in chosen
            ]
            fitted = dict(zip(names, weights.round(2).tolist(), strict=True))
            print(
                f"({offset}, {fluency}): {tuple(fitted.get(name, 0) for name in reranked.FEATURES)},  # {top1}"
            )


if __name__ == "__main__":
    main()
