"""Stepping a causal transformer through its own layers, with an attention that is made for many requests.

The tokens of all rows lie end to end, each with a position of its own. So prompts of any lengths are read
without padding, and a row joins while others are half done. The keys and values of the opening that all
prompts share are kept once, and no cache is copied to add a token to it.
"""

import copy
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise
from math import ceil
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from transformers import AttentionInterface

from analogon.generators.stepping import Request
from analogon.models import onednn
from analogon.models.threads import is_dispatched, side_by_side

type Attend = Callable[
    [int, Tensor, Tensor, Tensor], Tensor
]  # a layer, and (tokens, heads, head width) q, k, v

# Their layers mix tokens by plain attention and nothing else. Tests compare each with transformers.
SUITED = (
    "llama",
    "mistral",
    "qwen2",
    "qwen3",
    "gpt2",
    "gpt_neox",
    "gemma",
    "granite",
    "olmo2",
    "phi",
    "smollm3",
)
_STEADY_POSITIONS = ("default", "linear", "llama3", "yarn")
_GROWTH = 32  # positions by which a cohort's cache grows


def suits(model: Any) -> bool:
    config = model.config
    return (
        config.model_type in SUITED
        and type(model).__module__.startswith("transformers.models.")
        and not getattr(config, "sliding_window", None)
        and (getattr(config, "rope_parameters", None) or {}).get("rope_type", "default") in _STEADY_POSITIONS
        and model.dtype in (torch.float32, torch.bfloat16)
        and not any(map(is_dispatched, model.modules()))
        and {(p.device, p.dtype) for p in model.parameters()} == {(model.device, model.dtype)}
    )


def _attention(
    layer: Any, q: Tensor, k: Tensor, v: Tensor, _: None, *, attend: Attend, **given: Any
) -> tuple:
    q, k, v = (each[0].transpose(0, 1) for each in (q, k, v))
    return attend(layer.layer_idx, q * (given.get("scaling") or q.shape[-1] ** -0.5), k, v)[None], None


AttentionInterface.register("analogon", _attention)


class _Read(Exception):
    """The last layer has its keys and values, and nothing else is needed of a prompt."""


@dataclass
class _Cohort:
    """Its rows are padded on the left, so that all end at one place of the cache."""

    cache: Tensor  # (layers, key or value, rows, heads, places, head width)
    padding: Tensor  # (rows, 1, 1, places): 0, or -inf before a row's first token
    positions: list[int]  # of each row's next token
    filled: int

    def keep(self, rows: list[int]) -> None:
        # The decoder fills holes from the end, so that few rows move.
        places = [place for place, row in enumerate(rows) if place != row]
        if moved := [rows[place] for place in places]:
            self.cache[:, :, places], self.padding[places] = self.cache[:, :, moved], self.padding[moved]
        self.cache, self.padding = self.cache[:, :, : len(rows)], self.padding[: len(rows)]
        self.positions = [self.positions[row] for row in rows]

    def advance(self) -> None:
        if self.filled == self.cache.shape[-2]:
            self.cache, self.padding = (
                F.pad(self.cache, (0, 0, 0, _GROWTH)),
                F.pad(self.padding, (0, _GROWTH)),
            )
        self.filled, self.positions = self.filled + 1, [position + 1 for position in self.positions]

    def attend(self, layer: int, q: Tensor, k: Tensor, v: Tensor, shared: Tensor) -> Tensor:
        """For one token a row. The queries of one key's head lie together, and meet the opening as one matrix."""
        keys, values = self.cache[layer, ..., : self.filled, :]
        keys[:, :, -1], values[:, :, -1] = k, v
        q = q.unflatten(1, (keys.shape[1], -1))  # (rows, heads, group, head width)
        opening = torch.einsum("rhgd,hpd->rhgp", q, shared[0])
        scores = torch.cat([opening, q @ keys.mT + self.padding[..., : self.filled]], dim=-1)
        first, own = scores.softmax(-1).split([shared.shape[-2], self.filled], dim=-1)
        return (own @ values + torch.einsum("rhgp,hpd->rhgd", first, shared[1])).flatten(1, 2)


class CausalStepper:
    """It may copy some weights, so make a new one after they change."""

    batch_size, cohorts = 64, 2
    is_ragged = True

    def __init__(self, model: Any) -> None:
        shared = {id(each): each for each in chain(model.parameters(), model.buffers())}
        self._model, config = copy.deepcopy(model, shared).eval(), model.config
        self._model.set_attn_implementation("analogon")
        onednn.pack(self._model)
        heads = getattr(config, "num_key_value_heads", None) or config.num_attention_heads
        width = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
        self._shared = next(model.parameters()).new_empty(config.num_hidden_layers, 2, heads, 0, width)
        # A CPU wants work that fits its cache, and a GPU few and large calls.
        self._tokens_at_once = 512 if model.device.type == "cpu" else 8192

    def encode(self, inputs: Sequence[Sequence[int]]) -> list[Tensor]:
        raise TypeError("A causal model has no encoder.")

    def share(self, tokens: Sequence[int]) -> None:
        self._shared = self._shared[..., :0, :]
        self._shared = self._read([tokens]).cache[:, :, 0, :, : len(tokens)].contiguous()

    def start(self, requests: Sequence[Request], read: int) -> _Cohort:
        return self._read([request.tokens[self._shared.shape[-2] : -1] for request in requests])

    def step(self, cohorts: Sequence[_Cohort], tokens: list[int], wanted: list[int]) -> Tensor:
        sizes = [len(cohort.positions) for cohort in cohorts]

        def attend(layer: int, *parts: Tensor) -> Tensor:
            each = zip(cohorts, *(part.split(sizes) for part in parts), strict=True)
            return torch.cat([cohort.attend(layer, q, k, v, self._shared[layer]) for cohort, q, k, v in each])

        inputs = self._inputs(tokens, [position for cohort in cohorts for position in cohort.positions])
        for cohort in cohorts:
            cohort.advance()
        logits = self._model(**inputs, attend=attend).logits[0]
        return logits if len(wanted) == len(tokens) else logits[wanted]

    def _read(self, texts: Sequence[Sequence[int]]) -> _Cohort:
        layers, _, heads, opening, width = self._shared.shape
        longest = max(map(len, texts))
        cache = self._shared.new_zeros(layers, 2, len(texts), heads, longest + _GROWTH, width)
        before = (
            torch.arange(longest + _GROWTH) < torch.tensor([longest - len(text) for text in texts])[:, None]
        )
        padding = torch.where(before, -torch.inf, 0)[:, None, None].to(cache)
        # Parts of as many tokens each, and on a CPU as many for each core.
        workers, ends = torch.get_num_threads() if cache.is_cpu else 1, np.cumsum(list(map(len, texts)))
        count = workers * ceil(ends[-1] / self._tokens_at_once / workers)
        cuts = {
            0,
            len(texts),
            *np.searchsorted(ends, np.linspace(0, ends[-1], count + 1)[1:-1] + longest / 2).tolist(),
        }
        parts = [slice(*each) for each in pairwise(sorted(cuts))]
        work = partial(self._read_part, texts, cache[..., :longest, :])
        list(side_by_side(work, parts, len(parts) if cache.is_cpu else 1))
        return _Cohort(cache, padding, [opening + len(text) for text in texts], longest)

    @torch.inference_mode()
    def _read_part(self, texts: Sequence[Sequence[int]], cache: Tensor, part: slice) -> None:
        texts, opening, device = texts[part], self._shared.shape[-2], cache.device
        if not (longest := max(map(len, texts))):
            return
        real = torch.arange(longest) >= torch.tensor([longest - len(text) for text in texts])[:, None]
        rows, places = (each.to(device) for each in real.nonzero().T)
        seen = (real[:, None] | torch.eye(longest, dtype=torch.bool)).tril()
        seen = F.pad(seen, (opening, 0), value=True)[:, None].to(device)

        def attend(layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
            own, queries = cache[layer, :, part, :, -longest:], q.new_zeros(len(texts), longest, *q.shape[1:])
            own[0, rows, :, places], own[1, rows, :, places], queries[rows, places] = k, v, q
            if layer == len(cache) - 1:
                raise _Read
            whole = torch.cat([self._shared[layer, :, None].expand(-1, len(texts), -1, -1, -1), own], dim=-2)
            # Only on a CPU is there a fused kernel for a mask and fewer keys' heads than queries'.
            keys, values = whole if q.is_cpu else whole.repeat_interleave(q.shape[1] // k.shape[1], dim=2)
            options: dict = {"scale": 1.0, "enable_gqa": q.is_cpu}
            mixed = F.scaled_dot_product_attention(queries.transpose(1, 2), keys, values, seen, **options)
            return mixed[rows, :, places]

        positions = [opening + place for text in texts for place in range(len(text))]
        with suppress(_Read):
            self._model.base_model(**self._inputs([*chain(*texts)], positions), attend=attend)

    def _inputs(self, tokens: list[int], positions: list[int]) -> dict[str, Any]:
        ids, places = torch.tensor([[tokens], [positions]], device=self._shared.device)
        return {"input_ids": ids, "position_ids": places, "use_cache": False}
