"""T5's forward pass, written for decoding many requests at once, over the weights of a transformers model.

There is no cross-attention cache. Since q·(Wₖe) = (Wₖᵀq)·e and Σ p(Wᵥe) = Wᵥ Σ pe, the key and value
projections move to the query's side, and every layer attends to the encoder states e themselves. For Flan-T5
Base they take a twenty-fourth of the cache's memory, and no prompt is projected before its first token.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import batched, chain
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from analogon.generators.stepping import Request, source_states
from analogon.models import onednn
from analogon.models.threads import is_dispatched, side_by_side

type Map = Callable[[Tensor], Tensor]

_attention = partial(F.scaled_dot_product_attention, scale=1.0)
_GROWTH = 32  # positions by which a cohort's cache grows


def suits(model: Any) -> bool:
    """Whether `model` is a plain T5 whose weights all lie ready on one device."""
    return (
        type(model).__name__ == "T5ForConditionalGeneration"
        and model.dtype in (torch.float32, torch.bfloat16)
        and all(type(m) is nn.Linear or not isinstance(m, nn.Linear) for m in model.modules())
        and not any(is_dispatched(m) or hasattr(m, "base_layer") for m in model.modules())
        and {(p.device, p.dtype) for p in model.parameters()} == {(model.device, model.dtype)}
    )


def _norm(module: Any) -> Map:
    return lambda x: F.rms_norm(x, module.weight.shape, module.weight, module.variance_epsilon)


class _Block:
    def __init__(self, block: Any, config: Any) -> None:
        def linear(module: nn.Linear) -> Map:
            weight = module.weight.detach()
            return onednn.packed(weight) if block.is_decoder else partial(onednn.linear, weight=weight)

        own, dense = block.layer[0].SelfAttention, block.layer[-1].DenseReluDense
        self.norm, self.dense_norm = _norm(block.layer[0].layer_norm), _norm(block.layer[-1].layer_norm)
        self.q, self.k, self.v, self.o = map(linear, (own.q, own.k, own.v, own.o))
        self.up = linear(dense.wi_0 if config.is_gated_act else dense.wi)
        self.gate = linear(dense.wi_1) if config.is_gated_act else None
        self.down = linear(dense.wo)
        self.activation = nn.GELU("tanh") if config.dense_act_fn == "gelu_new" else dense.act
        if block.is_decoder:
            cross = block.layer[1].EncDecAttention
            self.cross_norm = _norm(block.layer[1].layer_norm)
            self.cross_q, self.cross_o = linear(cross.q), linear(cross.o)
            shape = (config.num_heads, config.d_kv, config.d_model)
            self.cross_k, self.cross_v = cross.k.weight.view(shape), cross.v.weight.view(shape).mT

    def dense(self, x: Tensor) -> Tensor:
        x = self.dense_norm(x)
        hidden = self.activation(self.up(x))
        return self.down(hidden if self.gate is None else hidden.mul_(self.gate(x)))


@dataclass
class _Cohort:
    states: Tensor  # (rows, source, width)
    padding: Tensor  # (rows, 1, source): 0, or -inf beyond a row's source
    cache: Tensor  # (rows, layers, key or value, heads, positions, head width)
    position: int = 0

    def keep(self, rows: list[int]) -> None:
        for place, row in enumerate(rows):
            if place != row:  # the decoder fills holes from the end, so no row is overwritten before it moves
                for tensor in (self.states, self.padding, self.cache[..., : self.position, :]):
                    tensor[place] = tensor[row]
        self.states, self.padding = self.states[: len(rows)], self.padding[: len(rows)]
        self.cache = self.cache[: len(rows)]

    def make_room(self) -> None:
        if self.position == self.cache.shape[-2]:
            old = self.cache
            self.cache = old.new_empty(*old.shape[:-2], self.position + _GROWTH, old.shape[-1])
            self.cache[..., : self.position, :] = old

    def attend_to_self(self, layer: int, q: Tensor, k: Tensor, v: Tensor, bias: Tensor) -> Tensor:
        keys, values = self.cache[:, layer, :, :, : self.position + 1].unbind(1)
        keys[:, :, -1], values[:, :, -1] = k, v
        bias = bias[..., -self.position - 1 :].contiguous()
        return _attention(q[:, :, None], keys, values, bias)[:, :, 0]

    def attend_to_source(self, q: Tensor) -> Tensor:
        """(rows, heads, width) queries give as many mixtures of the encoder states."""
        states = self.states[:, None]  # one head, to which the true heads are positions
        return _attention(q[:, None], states, states, self.padding[:, None])[:, 0]


class T5Stepper:
    """It copies some weights, so make a new one after they change."""

    batch_size, is_ragged = 128, False

    def __init__(self, model: Any) -> None:
        self._model, self._config = model, model.config
        self._encoder = [_Block(block, model.config) for block in model.encoder.block]
        self._decoder = [_Block(block, model.config) for block in model.decoder.block]
        self._head = onednn.packed(model.lm_head.weight.detach())
        # A CPU wants little padding and work that fits its cache, and a GPU few and large calls.
        self.cohorts, self._encoder_tokens = (8, 640) if model.device.type == "cpu" else (2, 16384)
        cached = len(self._decoder) * 2 * model.config.num_heads * model.config.d_kv
        self.bytes_a_token = cached * model.dtype.itemsize

    def encode(self, inputs: Sequence[Sequence[int]]) -> list[Tensor]:
        longest = max(map(len, inputs))
        bias = self._model.encoder.block[0].layer[0].SelfAttention.compute_bias(longest, longest).contiguous()
        # The mask has a value for every two tokens of a row, so long rows go in fewer at once.
        size = max(1, self._encoder_tokens // max(longest, longest**2 // 512))
        order = sorted(range(len(inputs)), key=lambda row: -len(inputs[row]))
        parts = [[inputs[row] for row in rows] for rows in batched(order, size, strict=False)]
        encoded = side_by_side(partial(self._encode, bias=bias), parts, len(parts) if bias.is_cpu else 1)
        states = dict(zip(order, chain.from_iterable(encoded), strict=True))
        return [states[row] for row in range(len(inputs))]

    @torch.inference_mode()
    def _encode(self, inputs: Sequence[Sequence[int]], bias: Tensor) -> Sequence[Tensor]:
        """Inputs of like length, with one attention a layer for them all."""
        lengths = [len(tokens) for tokens in inputs]
        padded = pad_sequence([torch.tensor(tokens) for tokens in inputs], batch_first=True)
        x = self._model.encoder.embed_tokens(padded.to(bias.device))
        beyond = self._tensor(range(x.shape[1])) >= self._tensor(lengths)[:, None]
        bias = torch.where(beyond[:, None, None], -torch.inf, bias[..., : x.shape[1], : x.shape[1]])
        for block in self._encoder:
            normed = block.norm(x)
            q, k, v = (self._heads(f(normed)).transpose(1, 2) for f in (block.q, block.k, block.v))
            x += block.o(_attention(q, k, v, bias).transpose(1, 2).flatten(2))
            x += block.dense(x)
        states = _norm(self._model.encoder.final_layer_norm)(x)
        return [row[:length] for row, length in zip(states, lengths, strict=True)]

    def share(self, tokens: Sequence[int]) -> None:
        """An encoder reads in both directions, so a common beginning saves it nothing."""

    def start(self, requests: Sequence[Request], read: int) -> _Cohort:
        states = pad_sequence(source_states(self, requests), batch_first=True)
        states = states.to(self._model.device, self._model.dtype)
        beyond = self._tensor(range(states.shape[1])) >= self._tensor(map(len, requests))[:, None]
        padding = states.new_zeros(beyond.shape).masked_fill_(beyond, -torch.inf)[:, None]
        shape = (len(requests), len(self._decoder), 2, self._config.num_heads, 0, self._config.d_kv)
        return _Cohort(states, padding, states.new_empty(shape))

    def step(self, cohorts: Sequence[_Cohort], tokens: list[int], wanted: list[int]) -> Tensor:
        """All cohorts pass through the weights together, and each attends by itself."""
        stack, sizes = self._model.decoder, [len(cohort.states) for cohort in cohorts]
        furthest = max(cohort.position for cohort in cohorts)
        bias = stack.block[0].layer[0].SelfAttention.compute_bias(1, furthest + 1, past_seen_tokens=furthest)
        for cohort in cohorts:
            cohort.make_room()
        x = stack.embed_tokens(self._tensor(tokens))  # (rows, width)
        for layer, block in enumerate(self._decoder):
            normed = block.norm(x)
            qs, ks, vs = (self._heads(f(normed)).split(sizes) for f in (block.q, block.k, block.v))
            parts = zip(cohorts, qs, ks, vs, strict=True)
            mixed = torch.cat([cohort.attend_to_self(layer, q, k, v, bias) for cohort, q, k, v in parts])
            x += block.o(mixed.flatten(1))
            queries = self._heads(block.cross_q(block.cross_norm(x))).transpose(0, 1) @ block.cross_k
            sources = zip(cohorts, queries.transpose(0, 1).split(sizes), strict=True)
            mixed = torch.cat([cohort.attend_to_source(q) for cohort, q in sources])  # (rows, heads, width)
            x += block.cross_o((mixed.transpose(0, 1) @ block.cross_v).transpose(0, 1).flatten(1))
            x += block.dense(x)
        for cohort in cohorts:
            cohort.position += 1
        x = _norm(stack.final_layer_norm)(x[wanted])
        if self._config.scale_decoder_outputs:
            x *= self._config.d_model**-0.5
        return self._head(x) if wanted else x

    def _heads(self, x: Tensor) -> Tensor:
        return x.unflatten(-1, (self._config.num_heads, -1))

    def _tensor(self, numbers: Any) -> Tensor:
        return torch.tensor(list(numbers), device=self._model.device)
