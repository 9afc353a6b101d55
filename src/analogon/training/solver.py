"""Training a solver on an encoder's fixed vectors."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import cosine_similarity, normalize

from analogon.data.analogies import AnalogySet
from analogon.errors import AnalogonError
from analogon.evaluation.retrieval.outcomes import TOP
from analogon.evaluation.retrieval.ranks import Vectors, rank
from analogon.evaluation.retrieval.space import Space
from analogon.models.onednn import linears_on
from analogon.models.trained_solver import save_solver
from analogon.notes import note
from analogon.solvers.protocol import Premises, Probes, Solver, towards
from analogon.training.task import Examples, Task, split_analogies, subset

_AT_ONCE = 512  # predictions
_CLOSEST = 16  # distractors a text; about as many as are made from it


class SolverTask(Task):
    """Loss −cos on noisy unit vectors. Checkpoints are chosen by retrieval on the `both` candidate set."""

    criterion = "harmonic_mean"
    small_batches = True

    def __init__(
        self,
        model: nn.Module,
        analogies: AnalogySet,
        space: Space,
        distractors: Vectors | None,
        noise: float,
        validation_sample: int | None = None,
    ) -> None:
        self.model, self.space, self.noise, self.width = model, space, noise, space.vectors.shape[1]
        self.held_out = analogies.select("validation")
        used, terms = np.unique(space.row, return_inverse=True)
        self.vectors = normalize(torch.tensor(space.vectors[used]))
        self.train = terms[split_analogies(analogies, "train")[_known(analogies, "train", space)]]
        # Validation analogies go by number, which leads the ranking to their accepted answers.
        self.validation = subset(_known(analogies, "validation", space), validation_sample)
        self.validation_terms = terms[split_analogies(analogies, "validation")]
        self.pools: list[Vectors] = []
        if distractors is not None and len(distractors):
            asked = np.unique(self.validation_terms[self.validation])
            self.pools = _closest_first(distractors, self.vectors[asked])

    def loss(self, examples: Examples) -> Tensor:
        vectors = self._vectors()[torch.from_numpy(examples)]  # (analogies, 4, width)
        premises = vectors[:, :3].flatten(0, 1)
        rows = torch.arange(len(premises), device=premises.device).view(-1, 3)
        predicted = self.model(premises + self.noise * torch.randn_like(premises), rows)
        return -cosine_similarity(predicted, vectors[:, 3]).sum()

    def tally(self, examples: Examples) -> dict[str, float]:
        vectors = self._vectors()
        terms = torch.from_numpy(self.validation_terms[examples]).to(vectors.device)
        with linears_on(vectors.device):
            predicted = torch.cat([self.model(vectors, own[:, :3]).float() for own in terms.split(_AT_ONCE)])
        loss = -cosine_similarity(predicted, vectors[terms[:, 3]]).sum().item()
        if not np.isfinite(loss):
            return {"loss": loss}
        rivals = self._rivals(examples, predicted.cpu().numpy())
        return {"loss": loss, "top1": int((rivals == 0).sum()), "top5": int((rivals < TOP).sum())}

    def scores(self, sums: Mapping[str, float]) -> dict[str, float]:
        scores = super().scores(sums)
        top1, top5 = scores["top1"], scores["top5"]
        return scores | {"harmonic_mean": 2 * top1 * top5 / (top1 + top5) if top5 else 0.0}

    def save(self, folder: Path) -> None:
        save_solver(self.model, folder)

    def _vectors(self) -> Tensor:
        self.vectors = self.vectors.to(next(self.model.parameters()).device)
        return self.vectors

    def _rivals(self, numbers: Examples, predicted: Vectors) -> NDArray[np.integer]:
        """How many candidates beat or tie each answer. Counting stops once it is out of the top five."""
        rivals = np.zeros(len(numbers), dtype=np.int64)
        for pool in (None, *self.pools):
            if len(left := np.flatnonzero(rivals < TOP)):
                asked = self.held_out.only(numbers[left])
                ranks = rank(asked, self.space, _replay(predicted[left]), pool, kept=1)
                rivals[left] += ranks.above[:, 1] + (ranks.premises_above if pool is None else 0)
        return rivals


def _known(analogies: AnalogySet, split: str, space: Space) -> Examples:
    """The numbers of the split's analogies whose four texts have vectors."""
    known = space.row[split_analogies(analogies, split)].min(axis=1) >= 0
    if not known.any():
        raise AnalogonError(f"The encoder knows all four terms of no {split} analogy. Use another encoder.")
    if not known.all():
        note(f"Training left out {(~known).sum():,} of {len(known):,} {split} analogies, for unknown words.")
    return np.flatnonzero(known)


def _closest_first(distractors: Vectors, texts: Tensor) -> list[Vectors]:
    """The distractors close to `texts`, which put out most analogies that any will, and then the others."""
    pool = normalize(torch.tensor(distractors))
    close = np.zeros(len(pool), dtype=bool)
    for some in texts.split(_AT_ONCE):
        close[(some @ pool.T).topk(min(_CLOSEST, len(pool))).indices] = True
    return [distractors[chosen] for chosen in (close, ~close) if chosen.any()]


def _replay(predicted: Vectors) -> Solver:
    """A solver that hands out ready predictions. `rank` asks about analogies in their order."""

    def probe(premises: Premises) -> Probes:
        nonlocal predicted
        asked, predicted = np.split(predicted, [len(premises.a)])
        return towards(asked.astype(np.float64), np.arange(len(asked)))

    return Solver(probe, batch=_AT_ONCE)
