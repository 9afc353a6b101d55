"""The vector-bottleneck model of the SATS paper, section 3.1: T5 with a decoder that sees one vector."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from analogon.models.trained_t5 import Tokens, answer_loss, encode


class Bottleneck(nn.Module):
    """A sentence autoencoder or, with a solver, the end-to-end model."""

    def __init__(self, t5: Any, solver: nn.Module | None = None) -> None:
        super().__init__()
        self.t5, self.solver = t5, solver

    def pool(self, sentences: Sequence[Tokens]) -> Tensor:
        """(sentences, width): the mean of each sentence's encodings."""
        return torch.stack([states.float().mean(0) for states in encode(self.t5, sentences)])

    def solve(self, vectors: Tensor, premises: Tensor) -> Tensor:
        """(analogies, width) predictions, given (analogies, 3) rows of `vectors`."""
        assert self.solver is not None
        # In bfloat16, φ⁻¹ would not undo φ.
        with torch.autocast(vectors.device.type, enabled=False):
            return self.solver(vectors, premises.to(vectors.device))

    def loss(self, vectors: Tensor, sentences: Sequence[Tokens]) -> Tensor:
        """The summed negative log-likelihood of writing each sentence from its vector."""
        return answer_loss(self.t5, vectors[:, None].unbind(), [()] * len(sentences), sentences)
