"""A cache for `CausalStepper` whose rows may branch. A beam would otherwise copy all that it has read at each step."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from analogon.generators.causal import CausalStepper
from analogon.generators.stepping import Request

_GROWTH = 16  # places


class Trees:
    """All rows of one prompt write to one line of the cache, where each sees only its forebears.

    The rows of a prompt must stay side by side, and the prompts in order.
    """

    def __init__(self, stepper: CausalStepper, requests: Sequence[Request]) -> None:
        read = stepper.start(requests, 0)
        self._cache = read.cache  # (layers, key or value, lines, heads, places, head width)
        self._seen = read.padding[:, 0, 0, : read.filled]  # (rows, places): 0, or -inf where it is not
        self._lines, self.positions = np.arange(len(requests)), read.positions

    def keep(self, rows: list[int]) -> None:
        self._seen, self._lines = self._seen[rows], self._lines[rows]
        self.positions = [self.positions[row] for row in rows]
        used, renumbered = np.unique(self._lines, return_inverse=True)
        if len(used) <= 0.7 * self._cache.shape[2]:
            self._cache, self._lines = self._cache[:, :, used.tolist()], renumbered

    def advance(self) -> None:
        ranks = np.arange(len(self._lines)) - np.searchsorted(self._lines, self._lines)
        self._at = tuple(torch.from_numpy(np.stack([self._lines, ranks])).to(self._cache.device))
        width, self._first = int(ranks.max()) + 1, self._seen.shape[1]
        own = self._seen.new_full((width, width), -torch.inf).fill_diagonal_(0)[self._at[1]]
        self._seen, self.positions = torch.hstack([self._seen, own]), [each + 1 for each in self.positions]
        if self._seen.shape[1] > self._cache.shape[-2]:
            self._cache = F.pad(self._cache, (0, 0, 0, width + _GROWTH))
        self._mask = self._spread(self._seen, width)[:, None]  # (lines, 1, width, places)

    def attend(self, layer: int, q: Tensor, k: Tensor, v: Tensor, shared: Tensor) -> Tensor:
        """For one token a row, with no shared opening. The queries of one key's head lie together."""
        (lines, ranks), (width, filled) = self._at, self._mask.shape[-2:]
        keys, values = self._cache[layer, ..., :filled, :]
        keys[lines, :, self._first + ranks], values[lines, :, self._first + ranks] = k, v
        queries = self._spread(q, width).transpose(1, 2).reshape(*keys.shape[:2], -1, q.shape[-1])
        mask = self._mask.repeat(1, 1, q.shape[1] // k.shape[1], 1)
        mixed = F.scaled_dot_product_attention(queries, keys, values, mask, scale=1.0)
        return mixed.reshape(len(keys), q.shape[1], width, -1)[lines, :, ranks]

    def _spread(self, rows: Tensor, width: int) -> Tensor:
        """(lines, width, ...), with zeros where a line has fewer rows."""
        return rows.new_zeros(self._cache.shape[2], width, *rows.shape[1:]).index_put_(self._at, rows)
