"""The feedforward solver of the SATS paper, section 3.1."""

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.first_norm = nn.Linear(width, width), nn.LayerNorm(width)
        self.second, self.second_norm = nn.Linear(width, width), nn.LayerNorm(width)

    def forward(self, x: Tensor) -> Tensor:
        hidden = self.first_norm(x + gelu(self.first(x)))
        return self.second_norm(x + hidden + gelu(self.second(hidden)))


class Feedforward(nn.Module):
    """One block over a, b and c side by side, an affine map to their width, and then the other blocks."""

    def __init__(self, width: int, blocks: int) -> None:
        super().__init__()
        rest = [Block(width) for _ in range(blocks - 1)]
        self.layers = nn.Sequential(Block(3 * width), nn.Linear(3 * width, width), *rest)

    def forward(self, vectors: Tensor, premises: Tensor) -> Tensor:
        """(texts, width) vectors and (analogies, 3) rows of them give (analogies, width) predictions."""
        return self.layers(torch.embedding(vectors, premises).flatten(1))
