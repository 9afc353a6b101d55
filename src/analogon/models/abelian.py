"""The Abelian solver of the SATS paper, section 3.1: φ⁻¹(φ(b) + φ(c) − φ(a)) for an invertible φ."""

import warnings

import numpy as np
import torch
from FrEIA.framework import SequenceINN
from FrEIA.modules import AllInOneBlock
from torch import Tensor, nn


class Offset(nn.Module):
    """b + c − a, which is 3CosAdd's prediction: the Abelian solver whose φ is the identity."""

    def forward(self, vectors: Tensor, premises: Tensor) -> Tensor:
        """(texts, width) vectors and (analogies, 3) rows of them give (analogies, width) predictions."""
        a, b, c = torch.embedding(vectors, premises).unbind(1)
        return b + c - a


class Abelian(Offset):
    def __init__(self, width: int, blocks: int) -> None:
        super().__init__()

        def subnet(inputs: int, outputs: int) -> nn.Module:
            return nn.Sequential(nn.Linear(inputs, width), nn.GELU(), nn.Linear(width, outputs))

        self.flow = SequenceINN(width)
        # FrEIA draws its rotations from NumPy's global generator, which is lent torch's seed meanwhile.
        outside = np.random.get_state()
        np.random.seed(int(torch.randint(2**31, ())))
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Soft permutation will take")
                for _ in range(blocks):
                    self.flow.append(AllInOneBlock, subnet_constructor=subnet, permute_soft=True)
        finally:
            np.random.set_state(outside)

    def phi(self, x: Tensor, inverse: bool = False) -> Tensor:
        return self.flow(x, rev=inverse)[0]

    def forward(self, vectors: Tensor, premises: Tensor) -> Tensor:
        used, rows = premises.unique(return_inverse=True)
        return self.phi(super().forward(self.phi(vectors[used]), rows), inverse=True)
