"""Stepping a model whose weights are spread over ranks.

Every rank runs the same decoder on the same requests, computes a share of the rows, and receives the logits
of the rest. So all make the same calls in the same order, as ZeRO-3 needs, whatever the number of requests.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch.distributed as dist
from torch import Tensor

from analogon.generators.forward import ForwardStepper
from analogon.generators.stepping import Request


@dataclass
class _Share:
    cohort: Any
    rows: list[int]  # the places of this rank's rows. With none, it carries one idle row to stay in step

    def keep(self, rows: list[int]) -> None:
        own = {place: self.rows.index(row) for place, row in enumerate(rows) if row in self.rows}
        self.cohort.keep(list(own.values()) or [0])
        self.rows = list(own)


class RankStepper:
    cohorts, is_ragged, bytes_a_token = 1, False, None

    def __init__(self, model: Any) -> None:
        self._local = ForwardStepper(model)
        self.batch_size = self._local.batch_size * dist.get_world_size()
        self.encode, self.share = self._local.encode, self._local.share

    def start(self, requests: Sequence[Request], read: int) -> _Share:
        rows = list(range(dist.get_rank(), len(requests), dist.get_world_size()))
        return _Share(self._local.start([requests[row] for row in rows or [0]], read), rows)

    def step(self, cohorts: Sequence[_Share], tokens: list[int], wanted: list[int]) -> Tensor:
        (share,) = cohorts
        own = [tokens[row] for row in share.rows or [0]]
        computed = self._local.step([share.cohort], own, list(range(len(share.rows))))
        logits = computed.new_zeros(len(tokens), computed.shape[1])
        logits[share.rows] = computed
        dist.all_reduce(logits)
        return logits[wanted]
