from contextlib import nullcontext
from copy import deepcopy

import pytest
import torch
import transformers
from torch import nn

from analogon.models.trained_solver import new_solver
from analogon.training.adafactor import Adafactor


def train_side_by_side(ours, loss, factored):
    theirs = deepcopy(ours)
    reference = transformers.Adafactor(theirs.parameters(), 1e-2, scale_parameter=False, relative_step=False)
    optimiser = Adafactor(ours, 1e-2)
    with optimiser.factoring() if factored else nullcontext():
        for step in range(1, 9):
            for model in (ours, theirs):
                torch.manual_seed(step)
                # Two parts of a batch, and gradients that grow, so that the update is clipped.
                for _ in range(2):
                    (loss(model) * step**2).backward()
            optimiser.update(step)
            reference.step()
            reference.zero_grad()
    return theirs


@pytest.mark.parametrize("factored", [False, True])
def test_updates_equal_those_of_transformers(factored):
    torch.manual_seed(0)
    ours = nn.Sequential(nn.Embedding(50, 6), nn.Linear(6, 9), nn.LayerNorm(9), nn.Linear(9, 4, bias=False))
    theirs = train_side_by_side(ours, lambda model: model(torch.randint(20, (5,))).square().mean(), factored)
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
    assert all(parameter.requires_grad for parameter in ours.parameters())


@pytest.mark.parametrize("name", ["feedforward", "abelian"])
def test_a_solver_trained_without_its_weight_gradients_predicts_the_same(name):
    torch.manual_seed(0)
    ours, vectors, premises = new_solver(name, 10, 2), torch.randn(12, 10), torch.arange(12).view(4, 3)
    before = ours(vectors, premises)

    def loss(model):
        return -torch.cosine_similarity(model(torch.randn(12, 10), premises), torch.randn(4, 10)).mean()

    expected = train_side_by_side(ours, loss, factored=True)(vectors, premises)
    assert (ours(vectors, premises) - expected).norm() < 0.02 * (before - expected).norm()
