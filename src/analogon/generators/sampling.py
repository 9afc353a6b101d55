"""How the next token is chosen."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from analogon.errors import AnalogonError


@dataclass(frozen=True)
class Sampling:
    """By default the SATS paper's: η-sampling (Hewitt et al. 2022) among the 50 likeliest tokens."""

    greedy: bool = False
    eta: float | None = 6e-4
    top_k: int | None = 50
    temperature: float = 1.0

    def __str__(self) -> str:
        if self.greedy:
            return "greedy"
        return f"eta={self.eta},top_k={self.top_k},temperature={self.temperature}"

    def choose(self, logits: Tensor, draws: Tensor) -> list[int]:
        """A token for each row of (rows, vocabulary) logits, given a uniform draw in [0, 1) for each."""
        width = 1 if self.greedy else min(self.top_k or logits.shape[-1], logits.shape[-1])
        best, tokens = logits.max(-1, keepdim=True) if width == 1 else logits.topk(width)
        best, tokens = best.cpu().double(), tokens.cpu()
        if not best[:, 0].isfinite().all():
            raise AnalogonError(
                "The model's scores overflowed or are not numbers. Set 'precision' to bfloat16 or float32, "
                "and check that its weights are sound."
            )
        weights = (best / self.temperature).softmax(-1)
        if self.eta is not None:
            entropy = torch.special.entr(weights).sum(-1, keepdim=True)
            cutoff = (math.sqrt(self.eta) * torch.exp(-entropy)).clamp(max=self.eta)
            weights = weights * (weights >= cutoff)
        totals = weights.cumsum(-1)
        return tokens.gather(1, torch.searchsorted(totals, draws[:, None] * totals[:, -1:]))[:, 0].tolist()
