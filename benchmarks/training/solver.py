"""Training a 768-wide solver with the paper's settings, validation included, beside the Trainer."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from analogon.data.analogies import AnalogySet, SetBuilder
from analogon.evaluation.retrieval.space import Space
from analogon.models.trained_solver import new_solver
from analogon.training.loop import train
from analogon.training.solver import SolverTask
from analogon.training.task import Schedule, split_analogies
from benchmarks.measure import Result, timed
from benchmarks.training.peer import batches, run_trainer

WIDTH, BLOCKS = 768, 5
SCHEDULE = Schedule(learning_rate=3e-5, batch_size=8, epochs=2, steps=200, validate_every=100, seed=0)


def run() -> list[Result]:
    data = _sats_shaped()
    return [_compare(name, *data) for name in ("feedforward", "abelian")]


def _sats_shaped() -> tuple[AnalogySet, np.ndarray, np.ndarray]:
    """32 relations of 50 pairs, easy and hard in turn, and 13 distractors near each text."""
    random, builder, rows = np.random.default_rng(0), SetBuilder(), []
    for number, split in enumerate(["train"] * 12 + ["validation"] * 4 + ["test"] * 16):
        builder.add_pairs(str(number), [(f"{number}a{n}", [f"{number}b{n}"]) for n in range(50)], split=split)
        a, offset = random.normal(size=(50, WIDTH)), random.normal(size=WIDTH)
        b = a + offset + (0.3, 1.5)[number % 2] * random.normal(size=a.shape)
        rows.append(np.stack([a, b], axis=1).reshape(-1, WIDTH))
    items = np.concatenate(rows, dtype=np.float32)
    near = items.repeat(13, axis=0)
    return builder.build(), items, near + 0.3 * random.standard_normal(near.shape, dtype=np.float32)


class _Wrapped(nn.Module):
    def __init__(self, solver: nn.Module, vectors: Tensor) -> None:
        super().__init__()
        self.solver, self.vectors = solver, vectors

    def forward(self, premises: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        predicted = self.solver(self.vectors, premises)
        return -torch.cosine_similarity(predicted, self.vectors[labels]).mean(), predicted


def _compare(name: str, analogies: AnalogySet, items: np.ndarray, distractors: np.ndarray) -> Result:
    # Without noise, so that the two runs can be compared number by number.
    def task() -> SolverTask:
        space = Space.of_texts(items, analogies.texts)
        return SolverTask(new_solver(name, WIDTH, BLOCKS), analogies, space, distractors, noise=0)

    def peer() -> list[dict[str, float]]:
        pool = normalize(torch.tensor(np.concatenate([items, distractors])))
        torch.manual_seed(SCHEDULE.seed)
        model = _Wrapped(new_solver(name, WIDTH, BLOCKS), pool)
        for parameter in model.parameters():  # the Trainer cannot save FrEIA's transposed rotations
            parameter.data = parameter.data.contiguous()

        def collate(rows: list[np.ndarray]) -> dict[str, Tensor]:
            terms = torch.tensor(np.stack(rows), dtype=torch.long)
            return {"premises": terms[:, :3], "labels": terms[:, 3]}

        def metrics(evaluated: Any) -> dict[str, float]:
            hits = evaluated.predictions == evaluated.label_ids[:, None]
            top1, top5 = hits[:, 0].mean(), hits.any(axis=1).mean()
            return {"top5": top5, "harmonic_mean": 2 * top1 * top5 / (top1 + top5) if top5 else 0.0}

        arguments = {
            "per_device_train_batch_size": SCHEDULE.batch_size,
            "per_device_eval_batch_size": 256,
            "eval_strategy": "steps",
            "eval_on_start": True,
            "eval_steps": SCHEDULE.validate_every,
            "save_steps": SCHEDULE.validate_every,
            "load_best_model_at_end": True,
            "metric_for_best_model": "harmonic_mean",
        }
        return run_trainer(
            model,
            batches(SCHEDULE, split_analogies(analogies, "train")),
            collate,
            SCHEDULE,
            arguments,
            eval_dataset=list(split_analogies(analogies, "validation")),
            preprocess_logits_for_metrics=lambda predicted, _: (predicted @ pool.T).topk(5).indices,
            compute_metrics=metrics,
        )

    with tempfile.TemporaryDirectory() as work:
        seconds, (_, history) = timed(lambda: train(task, SCHEDULE, Path(work), torch.device("cpu")))
    peer_seconds, log = timed(peer)
    for metric in ("loss", "top5"):
        ours = [value for _, name, value in history.curves if name == f"validation_{metric}"]
        theirs = [entry[f"eval_{metric}"] for entry in log if f"eval_{metric}" in entry]
        np.testing.assert_allclose(ours, theirs, atol=2e-3)
    work = f"Train the {name} solver: {SCHEDULE.steps} steps and {len(ours)} validations"
    note = f"{ours[-1]:.0%} of answers stay in the top five"
    return Result(work, seconds, "transformers Trainer", peer_seconds, target=2, note=note)
