"""Adafactor (Shazeer and Stern 2018) at a constant rate, in few passes over the weights.

The updates are those of transformers' Adafactor with `scale_parameter=False` and `relative_step=False`.
A matrix's update is diag(r) G diag(c), so its size follows from G² and the two vectors, and it is never
formed. An affine layer's G is δᵀx, of a rank no higher than the batch: for small batches, G is not formed
either.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

_EPSILON = 1e-30
_DECAY = -0.8


class Adafactor:
    def __init__(self, model: nn.Module, learning_rate: float) -> None:
        self.model = model
        self.learning_rate = learning_rate
        self.parameters = {name: p for name, p in model.named_parameters() if p.requires_grad}
        # Running means of the squared gradient: for a matrix, of its rows and then of its columns.
        self.moments = {name: p.new_zeros(sum(p.shape)) for name, p in self.parameters.items()}
        self._factors: dict[Tensor, list[tuple[Tensor, Tensor]]] = defaultdict(list)

    @contextmanager
    def factoring(self) -> Iterator[None]:
        """Within this, affine layers with a bias keep δ and x in place of their weights' gradient."""
        layers = [m for m in self.model.modules() if isinstance(m, nn.Linear) and m.bias is not None]

        def watch(layer: nn.Module, inputs: tuple[Tensor], output: Tensor) -> None:
            if output.requires_grad:
                kept, x = self._factors[layer.get_parameter("weight")], inputs[0].detach()
                output.register_hook(lambda delta: kept.append((delta, x)))

        hooks = [layer.register_forward_hook(watch) for layer in layers]
        for layer in layers:
            layer.weight.requires_grad_(False)
        try:
            yield
        finally:
            for layer, hook in zip(layers, hooks, strict=True):
                layer.weight.requires_grad_(True)
                hook.remove()

    def clear(self) -> None:
        self._factors.clear()
        for parameter in self.parameters.values():
            parameter.grad = None

    @torch.no_grad()
    def update(self, step: int) -> None:
        """Take the `step`th step, counted from 1, and clear the gradients."""
        novelty = step**_DECAY
        for name, weights in self.parameters.items():
            moments = self.moments[name]
            if factors := self._factors.get(weights):
                delta, x = (torch.cat(side) for side in zip(*factors, strict=True))
                r, c = self._scales(moments, novelty, *_factored_squares(delta, x))
                weights.addmm_((delta * r).T, x * c, alpha=-1)
            elif weights.grad is not None and weights.ndim == 2:
                r, c = self._scales(moments, novelty, *_squares(weights.grad))
                weights.addcmul_(weights.grad.mul_(c), r[:, None], value=-1)
            elif weights.grad is not None:
                change = weights.grad * moments.lerp_(weights.grad.square() + _EPSILON, novelty).rsqrt()
                size = change.square().mean().sqrt().clamp(min=1)
                weights.addcdiv_(change, size, value=-self.learning_rate)
        self.clear()

    def _scales(
        self, moments: Tensor, novelty: float, columns: Tensor, row_sums: Callable[[Tensor], Tensor]
    ) -> tuple[Tensor, Tensor]:
        """r and c of the update, given the column sums of G² and the map from v to the row sums of (G v)²."""
        rows = row_sums(torch.ones_like(columns))
        moments.lerp_(torch.cat([rows / len(columns), columns / len(rows)]) + _EPSILON, novelty)
        rows, columns = moments.split([len(rows), len(columns)])
        r, c = (rows / rows.mean()).rsqrt(), columns.rsqrt()
        size = ((row_sums(c) * r * r).sum() / (len(r) * len(c))).sqrt()
        return r * (self.learning_rate / size.clamp(min=1)), c


def _squares(gradient: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
    squares = gradient.square()
    return squares.sum(0), lambda scale: squares @ scale.square()


def _factored_squares(delta: Tensor, x: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
    # The Abelian solver's forward and inverse gradients nearly cancel, which float32 squares cannot resolve.
    delta, x = delta.double(), x.double()

    def row_sums(left: Tensor, right: Tensor) -> Tensor:
        return (right @ right.T @ left * left).sum(0).clamp(min=0).float()

    return row_sums(x, delta), lambda scale: row_sums(delta, x * scale)
