"""Ranking all of SATS's shape against a batched matrix product with top-k."""

from collections.abc import Callable
from typing import Any

import numpy as np
lazy import torch

from analogon.data.analogies import AnalogySet, SetBuilder
from analogon.evaluation.retrieval.outcomes import CANDIDATE_SETS, combine
from analogon.evaluation.retrieval.ranks import rank
from analogon.evaluation.retrieval.space import Space
from analogon.solvers.arithmetic import CosAdd
from analogon.solvers.protocol import Solver
from benchmarks.measure import Result, in_own_process, timed

WIDTH, DISTRACTORS = 768, 41_200


def sats_like() -> tuple[AnalogySet, np.ndarray, np.ndarray]:
    """32 relations of 50 pairs, and distractors that lie close to their sources, in a narrow cone."""
    rng, builder = np.random.default_rng(0), SetBuilder()
    for relation in range(32):
        builder.add_pairs(f"r{relation}", [(f"a {relation} {i}", [f"b {relation} {i}"]) for i in range(50)])

    def noise(rows: int) -> np.ndarray:
        return rng.standard_normal((rows, WIDTH), dtype=np.float32)

    items = 3 * noise(1) + noise(1600).repeat(2, axis=0) + 0.8 * noise(3200)
    items[1::2] += 1.2 * noise(32).repeat(50, axis=0)
    distractors = noise(DISTRACTORS)
    distractors *= rng.uniform(0.1, 0.8, (DISTRACTORS, 1)).astype(np.float32)
    distractors += items[rng.integers(3200, size=DISTRACTORS)]
    return builder.build(), items, distractors


def ours() -> tuple[float, dict[str, np.ndarray]]:
    analogies, items, distractors = sats_like()

    def all_four() -> dict[str, np.ndarray]:
        space, solver = Space.of_texts(items, analogies.texts), Solver(CosAdd(method="3cosadd").probe)
        real, made = rank(analogies, space, solver), rank(analogies, space, solver, distractors)
        return {
            name: combine(real, made if added else None, kept).rank == 1
            for name, (kept, added) in CANDIDATE_SETS.items()
        }

    return timed(all_four, repeats=3)


def cos_add(pool: Any, a: Any, b: Any, c: Any) -> Any:
    return (pool[b] - pool[a] + pool[c]) @ pool.T


def product_and_top_k(
    quadruples: np.ndarray, items: np.ndarray, distractors: np.ndarray, score: Callable[..., Any] = cos_add
) -> dict[str, np.ndarray]:
    """The plain way: one product a batch, shared by the four candidate sets, and a top-k for each."""
    pool = torch.nn.functional.normalize(torch.from_numpy(np.concatenate([items, distractors])))
    hits: dict[str, list[torch.Tensor]] = {name: [] for name in CANDIDATE_SETS}
    for batch in torch.from_numpy(quadruples).long().split(512):
        a, b, c, d = batch.T
        scores = score(pool, a, b, c)
        for name in ("both", "premises", "distractors", "neither"):
            if name == "distractors":
                scores.scatter_(1, batch[:, :3], -torch.inf)
            candidates = scores if CANDIDATE_SETS[name][1] else scores[:, : len(items)]
            hits[name].append(candidates.topk(5).indices[:, 0] == d)
    return {name: torch.cat(each).numpy() for name, each in hits.items()}


def run() -> list[Result]:
    (seconds, found), peak = in_own_process(ours)
    analogies, items, distractors = sats_like()
    quadruples = np.concatenate([relation.quadruples for relation in analogies.relations])
    peer_seconds, expected = timed(lambda: product_and_top_k(quadruples, items, distractors))
    for name in CANDIDATE_SETS:  # the peer counts a near tie as a hit
        assert (found[name] != expected[name]).mean() < 2e-3, f"the two disagree on '{name}'"
    assert peak < 1.5e9, f"ranking took {peak / 1e9:.2f} GB"
    work = "Rank 78,400 analogies against 44,400 candidates, four sets"
    return [Result(work, seconds, "torch product and top-k", peer_seconds, 20, f"peak {peak / 1e9:.2f} GB")]
