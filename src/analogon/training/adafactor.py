"""Adafactor (Shazeer and Stern 2018) at a constant rate, in few passes over the weights.

The updates are those of transformers' Adafactor with `scale_parameter=False` and `relative_step=False`.
A matrix's update is diag(r) G diag(c), so its size follows from G² and the two vectors, and it is never
formed. An affine layer's G is δᵀx, of a rank no higher than the batch: for small batches, G is not formed
either. Weights of one shape are updated as one stack, since a GPU waits for each operation's launch.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import batched

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

_EPSILON = 1e-30
_DECAY = -0.8
_AT_ONCE = 2**26  # the most weights in a stack


class Adafactor:
    def __init__(self, model: nn.Module, learning_rate: float) -> None:
        self.learning_rate = learning_rate
        self.parameters = {name: p for name, p in model.named_parameters() if p.requires_grad}
        self._affine = [m for m in model.modules() if isinstance(m, nn.Linear) and m.bias is not None]
        shapes, factored = defaultdict(list), {id(layer.weight) for layer in self._affine}
        for name, weights in self.parameters.items():
            shapes[weights.shape, id(weights) in factored].append(name)
        # Running means of the squared gradient: for a matrix, of its rows and then of its columns.
        self.moments: dict[str, Tensor] = {}
        self._stacks: list[tuple[list[Tensor], Tensor]] = []
        for (shape, _), alike in shapes.items():
            for names in batched(alike, max(1, _AT_ONCE // shape.numel()), strict=False):
                stack: list[Tensor] = [self.parameters[name] for name in names]
                self._stacks.append((stack, moments := stack[0].new_zeros(len(stack), sum(shape))))
                self.moments.update(zip(names, moments, strict=True))
        self._factors: dict[Tensor, list[tuple[Tensor, Tensor]]] = defaultdict(list)

    @contextmanager
    def factoring(self) -> Iterator[None]:
        """Within this, affine layers with a bias keep δ and x in place of their weights' gradient."""
        layers = self._affine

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
    def update(self, step: int, add_up: Callable[[Tensor], object] | None = None) -> None:
        """Take the `step`th step, counted from 1, and clear the gradients. `add_up` sums over processes in place."""
        novelty = step**_DECAY
        for stack, moments in self._stacks:
            if any(self._factors.get(weights) for weights in stack):
                self._update_factored(stack, moments, novelty)
            elif add_up or any(weights.grad is not None for weights in stack):
                self._update_whole(stack, moments, novelty, add_up)
        self.clear()

    def _update_whole(
        self, stack: list[Tensor], moments: Tensor, novelty: float, add_up: Callable | None
    ) -> None:
        gradient = torch.stack([torch.zeros_like(each) if each.grad is None else each.grad for each in stack])
        for weights in stack:
            weights.grad = None
        if add_up:
            add_up(gradient)
        squares = gradient.square()
        if gradient.ndim == 3:
            r, c = self._scales(
                moments, novelty, squares.sum(1), lambda v: (squares @ v.square()[..., None])[..., 0]
            )
            gradient.mul_(c[:, None]).mul_(r[..., None])
        else:
            shape, flat = gradient.shape, gradient.flatten(1)
            flat *= moments.lerp_(squares.flatten(1) + _EPSILON, novelty).rsqrt()
            gradient = flat.mul_(self.learning_rate / flat.square().mean(1, True).sqrt().clamp(min=1)).view(
                shape
            )
        torch._foreach_sub_(stack, gradient.unbind())

    def _update_factored(self, stack: list[Tensor], moments: Tensor, novelty: float) -> None:
        sides = []
        for weights in stack:
            empty = weights.new_zeros(0, len(weights)), weights.new_zeros(0, weights.shape[1])
            sides.append([torch.cat(side) for side in zip(empty, *self._factors[weights], strict=True)])
        delta, x = (pad_sequence(list(side), batch_first=True) for side in zip(*sides, strict=True))
        # The Abelian solver's forward and inverse gradients nearly cancel, which float32 squares cannot resolve.
        wide, wide_x = delta.double(), x.double()
        r, c = self._scales(moments, novelty, _sums(wide_x, wide), lambda v: _sums(wide, wide_x * v[:, None]))
        for weights, left, right in zip(stack, delta * r[:, None], x * c[:, None], strict=True):
            weights.addmm_(left.T, right, alpha=-1)

    def _scales(
        self, moments: Tensor, novelty: float, columns: Tensor, row_sums: Callable[[Tensor], Tensor]
    ) -> tuple[Tensor, Tensor]:
        """r and c of each update, given the column sums of G² and the map from v to the row sums of (G v)²."""
        rows = row_sums(torch.ones_like(columns))
        height, width = rows.shape[1], columns.shape[1]
        moments.lerp_(torch.cat([rows / width, columns / height], dim=1) + _EPSILON, novelty)
        rows, columns = moments.split([height, width], dim=1)
        r, c = (rows / rows.mean(1, True)).rsqrt(), columns.rsqrt()
        size = ((row_sums(c) * r * r).sum(1, True) / (height * width)).sqrt()
        return r * (self.learning_rate / size.clamp(min=1)), c


def _sums(left: Tensor, right: Tensor) -> Tensor:
    """The row sums of (leftᵀ right)², for each of a stack."""
    return (right @ right.mT @ left * left).sum(1).clamp(min=0).float()
