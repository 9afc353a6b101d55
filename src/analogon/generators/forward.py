"""Stepping any transformers model through its own `forward`, where offloading, sharding and 4 bits work."""

import copy
import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers.cache_utils import Cache, DynamicLayer, DynamicSlidingWindowLayer
from transformers.modeling_outputs import BaseModelOutput

from analogon.errors import AnalogonError
from analogon.generators.stepping import Request, source_states
from analogon.models.onednn import OneDnnLinear


@dataclass
class _Cohort:
    cache: dict[str, Cache]  # under the name that the model gives it; empty before the first token
    source: tuple[Tensor, ...] = ()  # an encoder's (rows, source, width) states and (rows, source) mask

    def keep(self, rows: list[int]) -> None:
        for cache in self.cache.values():
            cache.reorder_cache(torch.tensor(rows))
        self.source = tuple(tensor[rows] for tensor in self.source)


class ForwardStepper:
    batch_size = 32
    cohorts = 1  # `forward` takes one position for all rows

    def __init__(self, model: Any) -> None:
        self._model = model
        self._shared, self._shared_length = _Cohort({}), 0
        # An offloaded model's hooks move its inputs.
        self._device = torch.device("cpu") if model.device.type == "meta" else model.device
        last_only = "logits_to_keep" in inspect.signature(model.forward).parameters
        self._options = {"use_cache": True} | ({"logits_to_keep": 1} if last_only else {})

    def encode(self, inputs: Sequence[Sequence[int]]) -> list[Tensor]:
        tokens, mask = self._padded([torch.tensor(tokens) for tokens in inputs])
        with OneDnnLinear():
            states = self._model.get_encoder()(input_ids=tokens, attention_mask=mask).last_hidden_state
        return [row[: len(tokens)] for row, tokens in zip(states, inputs, strict=True)]

    def share(self, tokens: Sequence[int]) -> None:
        self._shared, self._shared_length = _Cohort({}), 0
        if tokens:
            self._forward(cohort := _Cohort({}), [tokens])
            # Mamba and the like forget their state when they are given several more tokens at once.
            kinds = {type(layer) for cache in cohort.cache.values() for layer in cache.layers}
            if kinds <= {DynamicLayer, DynamicSlidingWindowLayer}:
                self._shared, self._shared_length = cohort, len(tokens)

    def start(self, requests: Sequence[Request], read: int) -> _Cohort:
        if self._model.config.is_encoder_decoder:
            states, mask = self._padded(source_states(self, requests))
            return _Cohort({}, (states.to(self._model.dtype), mask))
        cohort = copy.deepcopy(self._shared)
        cohort.keep([0] * len(requests))
        if read > self._shared_length:
            self._forward(cohort, [request.tokens[self._shared_length : read] for request in requests])
        return cohort

    def step(self, cohorts: Sequence[_Cohort], tokens: list[int], wanted: list[int]) -> Tensor:
        (cohort,) = cohorts
        return self._forward(cohort, [[token] for token in tokens])[wanted]

    def _forward(self, cohort: _Cohort, tokens: Sequence[Sequence[int]]) -> Tensor:
        ids = torch.tensor(tokens, device=self._device)
        inputs = {"input_ids": ids}
        if cohort.source:
            states, mask = cohort.source
            inputs = {
                "decoder_input_ids": ids,
                "encoder_outputs": BaseModelOutput(states),
                "attention_mask": mask,
            }
        with OneDnnLinear():
            output = self._model(**inputs, **cohort.cache, **self._options)
        cohort.cache = {name: value for name, value in output.items() if isinstance(value, Cache)}
        if not cohort.cache:
            raise AnalogonError(
                f"{type(self._model).__name__} keeps no cache between tokens, so it cannot generate. Name an "
                "encoder-decoder, causal or chat model."
            )
        return output.logits[:, -1]

    def _padded(self, rows: list[Tensor]) -> tuple[Tensor, Tensor]:
        mask = pad_sequence([torch.ones(len(row), dtype=torch.long) for row in rows], batch_first=True)
        return pad_sequence(rows, batch_first=True).to(self._device), mask.to(self._device)
