"""Stepping any transformers model through its own `forward`, where offloading, sharding and 4 bits work."""

import copy
import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from weakref import WeakSet

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers.cache_utils import Cache, DynamicLayer, DynamicSlidingWindowLayer
from transformers.modeling_outputs import BaseModelOutput

from analogon.errors import AnalogonError
from analogon.generators.stepping import Request, source_states
from analogon.models.onednn import linears_on

_ROUNDING = 0.005  # the most that float32 may move the next token's probabilities, summed
_TRIED: WeakSet[Any] = WeakSet()  # models that have passed their trial


@dataclass
class _Cohort:
    cache: dict[str, Cache]  # under the name that the model gives it; empty before the first token
    source: tuple[Tensor, ...] = ()  # an encoder's (rows, source, width) states and (rows, source) mask
    position: int = 0  # of the next token

    def keep(self, rows: list[int]) -> None:
        for cache in self.cache.values():
            cache.reorder_cache(torch.tensor(rows))
        self.source = tuple(tensor[rows] for tensor in self.source)


class ForwardStepper:
    batch_size = 32
    cohorts = 1  # `forward` takes one position for all rows
    is_ragged = False
    bytes_a_token = None

    def __init__(self, model: Any, on_trial: bool = False) -> None:
        self._model, self._on_trial = model, on_trial
        self._shared, self._shared_length = _Cohort({}), 0
        # An offloaded model's hooks move its inputs.
        self._device = torch.device("cpu") if model.device.type == "meta" else model.device
        self._encoded: Any = BaseModelOutput  # a mixture of experts takes only its own encoder's kind
        rope = getattr(model.config.get_text_config(), "rope_parameters", None) or {}
        # Past this length LongRoPE turns every position otherwise, which makes a cache stale.
        self._switch = rope["original_max_position_embeddings"] if rope.get("rope_type") == "longrope" else 0
        takes = inspect.signature(model.forward).parameters
        self._takes_positions = "position_ids" in takes
        self._options = {"use_cache": True} | ({"logits_to_keep": 1} if "logits_to_keep" in takes else {})

    def encode(self, inputs: Sequence[Sequence[int]]) -> list[Tensor]:
        tokens, mask = self._padded([torch.tensor(tokens) for tokens in inputs])
        with linears_on(self._device):
            output = self._model.get_encoder()(input_ids=tokens, attention_mask=mask)
        self._encoded = type(output)
        return [row[: len(tokens)] for row, tokens in zip(output.last_hidden_state, inputs, strict=True)]

    def share(self, tokens: Sequence[int]) -> None:
        self._require_trial()
        self._shared, self._shared_length = _Cohort({}), 0
        if tokens:
            self._forward(cohort := _Cohort({}), [tokens])
            # Mamba and the like forget their state when they are given several more tokens at once.
            kinds = {type(x) for cache in cohort.cache.values() for x in getattr(cache, "layers", [cache])}
            if kinds <= {DynamicLayer, DynamicSlidingWindowLayer}:
                self._shared, self._shared_length = cohort, len(tokens)

    def start(self, requests: Sequence[Request], read: int) -> _Cohort:
        self._require_trial()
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

    def _require_trial(self) -> None:
        if not self._on_trial and self._model not in _TRIED:
            _try(self._model, ForwardStepper(self._model, on_trial=True), self._device)
            _TRIED.add(self._model)

    def _forward(self, cohort: _Cohort, tokens: Sequence[Sequence[int]]) -> Tensor:
        ids = torch.tensor(tokens, device=self._device)
        inputs = {"input_ids": ids}
        if cohort.source:
            states, mask = cohort.source
            encoded = self._encoded(last_hidden_state=states)
            inputs = {"decoder_input_ids": ids, "encoder_outputs": encoded, "attention_mask": mask}
        elif self._takes_positions:
            # Left to themselves, Bamba and others count from 0 in every call.
            positions = torch.arange(ids.shape[1], device=self._device) + cohort.position
            inputs["position_ids"] = positions.repeat(len(ids), 1)
        if 0 < cohort.position <= self._switch < cohort.position + ids.shape[1]:
            raise AnalogonError(
                f"{type(self._model).__name__} changes its positions after {self._switch:,} tokens, and cannot "
                "be decoded across that length. Shorten the prompt or lower 'max_new_tokens'."
            )
        cohort.position += ids.shape[1]
        with linears_on(self._device):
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


def _try(model: Any, stepper: ForwardStepper, device: torch.device) -> None:
    """Refuse a model whose scores, when it is stepped, are not those that it gives a whole text.

    Architectures keep positions and states in ways of their own, and a wrong guess still writes fluently.
    """
    texts = [[5, 9, 4, 12, 7, 10, 6, 13], [5, 9, 11, 3, 8, 14, 4, 7]]
    sources = [[6, 11, 4, 9, 13], [8, 3, 12]]
    paired, rows = model.config.is_encoder_decoder, [1, 0, 1]

    def whole(row: int) -> Tensor:
        given = {"input_ids": texts[row]}
        if paired:
            given = {"input_ids": sources[row], "decoder_input_ids": texts[row]}
        inputs = {name: torch.tensor([ids], device=device) for name, ids in given.items()}
        return model(**inputs, use_cache=False).logits[0, -3:]

    advice = "Name a model of another architecture, or run this one behind a server or a factory."
    try:
        if not paired:
            stepper.share(texts[0][:2])
        read = 0 if paired else 4
        cohort = stepper.start([Request(tokens) for tokens in (sources if paired else texts)], read)
        for place in range(read, 5):
            stepper.step([cohort], [text[place] for text in texts], [])
        cohort.keep(rows)
        steps = [stepper.step([cohort], [texts[r][place] for r in rows], [0, 1, 2]) for place in (5, 6, 7)]
        expected = torch.stack([whole(0), whole(1)])[rows]
    except AnalogonError, torch.OutOfMemoryError:
        raise
    except (AttributeError, IndexError, KeyError, RuntimeError, TypeError, ValueError) as error:
        name = type(model).__name__
        raise AnalogonError(f"{name} fails when it is decoded in batches ({error}). {advice}") from error
    # With fewer bits, rounding alone moves scores as far as a fault may. NaN is left for the sampler to name.
    if model.dtype == torch.float32 and not getattr(model, "is_quantized", False):
        found, wanted = torch.stack(steps, dim=1).softmax(dim=-1), expected.softmax(dim=-1)
        if (found - wanted).abs().sum(dim=-1).max() > _ROUNDING:
            raise AnalogonError(
                f"{type(model).__name__} scores a text differently token by token than as a whole, so its "
                f"answers could be wrong. {advice}"
            )
