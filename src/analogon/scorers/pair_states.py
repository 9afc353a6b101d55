"""A causal model's hidden states on the line `- a : b =`, which continues a prompt."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from copy import deepcopy
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers import MODEL_FOR_MASKED_LM_MAPPING, AutoConfig

from analogon.encoders.equal_length import token_limit
from analogon.encoders.layers import HiddenStates
from analogon.errors import AnalogonError, listed
from analogon.kinds import Place
from analogon.models.hub import read_config
from analogon.models.language import load_language_model, text_ids
from analogon.models.onednn import OneDnnLinear
from analogon.models.placement import any_shape, choose_device, loading
from analogon.scorers.protocol import Pair


class Line(NamedTuple):
    tokens: tuple[int, ...]
    places: tuple[int, ...]  # of the last tokens of a, of b and of `=`


class PairStates:
    """The prompt is read once, and then many lines in one row, each blind to the others.

    Where a sample shows that the model cannot do that, each line is read after a copy of the prompt.
    """

    def __init__(self, model: Any, tokenizer: Any, prompt: str, depth: float, after: ExitStack) -> None:
        self.model, self.tokenizer, config = model.base_model, tokenizer, model.config.get_text_config()
        self.layer, self.limit = (
            max(1, round(depth * config.num_hidden_layers)),
            token_limit(self.model, tokenizer),
        )
        start = [token for token in tokenizer.encode("-")[:1] if token == tokenizer.bos_token_id]
        self.prompt = (*start, *text_ids(tokenizer, f"{prompt}\n-"))
        # The second a is one token, so that a convolution would show the first line in its state.
        sample = [self._line(pair) for pair in (("a big dog", "bone"), ("cat", "ball"))]
        self.states = HiddenStates(self.model, [self.layer], self._row(sample[0].tokens), after)
        self.room = 0  # for tokens in a row of lines
        with torch.inference_mode(), any_shape():
            alone = torch.cat([self._alone(line) for line in sample])
            with suppress(RuntimeError, ValueError, TypeError, IndexError, AttributeError):
                self.cache = self.model(self._row(self.prompt), use_cache=True).cache
                error = (self._together(sample) - alone).norm() / (alone - alone.mean(0)).norm()
                if error < max(1e-3, 8 * torch.finfo(model.dtype).eps):
                    # The row's mask would override a sliding window, so no row reaches beyond one.
                    window = getattr(config, "sliding_window", None) or getattr(config, "window_size", None)
                    most = min(window or self.limit, self.limit) - len(self.prompt)
                    self.room = min(384 if model.device.type == "cpu" else 2048, most)

    def read(self, pairs: Sequence[Pair]) -> NDArray[np.float32]:
        """The states at a, at b and at `=`, as (3, pairs, width). Pairs with the same tokens are read once."""
        lines, found = list(map(self._line, pairs)), dict[Line, Tensor]()
        with torch.inference_mode(), any_shape(), OneDnnLinear():
            for row in self._rows(sorted(set(lines))):
                states = self._together(row) if len(row[0].tokens) <= self.room else self._alone(row[0])
                found.update(zip(row, states.split(3), strict=True))
        if not np.isfinite(stacked := np.stack([found[line].numpy() for line in lines], axis=1)).all():
            raise AnalogonError("The model's states overflow. Set 'precision' to float32 or bfloat16.")
        return stacked

    def has_unknown(self, text: str) -> bool:
        return self.tokenizer.unk_token_id in self._tokens(text)

    def _tokens(self, text: str) -> list[int]:
        """As within a line: some tokenizers treat the start of a text differently."""
        return text_ids(self.tokenizer, f"- {text}")[len(text_ids(self.tokenizer, "-")) :]

    def _line(self, pair: Pair) -> Line:
        pieces = [self._tokens(text) for text in (pair[0], ":", pair[1], "=")]
        a, _, b, length = accumulate(map(len, pieces))
        if (total := len(self.prompt) + length) > self.limit:
            raise AnalogonError(
                f"With the prompt, the pair {listed(list(pair))} has {total:,} tokens, and the model reads "
                f"{self.limit:,}. Shorten the pair, or name a model with room for it."
            )
        return Line(tuple(token for piece in pieces for token in piece), (max(a - 1, 0), b - 1, length - 1))

    def _rows(self, lines: Sequence[Line]) -> Iterator[list[Line]]:
        row, length = list[Line](), 0
        for line in lines:
            if row and length + len(line.tokens) > self.room:
                yield row
                row, length = [], 0
            row.append(line)
            length += len(line.tokens)
        yield row

    def _alone(self, line: Line) -> Tensor:
        places = [len(self.prompt) + place for place in line.places]
        return self._states((*self.prompt, *line.tokens), places, use_cache=False)

    def _together(self, lines: Sequence[Line]) -> Tensor:
        lengths, before = [len(line.tokens) for line in lines], len(self.prompt)
        sees = torch.block_diag(*(torch.ones(length, length).tril() for length in lengths))
        apart = torch.nn.functional.pad(1 - sees, (before, 0)).to(self.model.device, self.model.dtype)
        starts = accumulate(lengths, initial=0)
        return self._states(
            [token for line in lines for token in line.tokens],
            [start + place for line, start in zip(lines, starts, strict=False) for place in line.places],
            attention_mask=apart[None, None] * torch.finfo(apart.dtype).min,
            position_ids=self._row([before + place for length in lengths for place in range(length)]),
            cache=deepcopy(self.cache),
            use_cache=True,
        )

    def _states(self, tokens: Sequence[int], places: list[int], **inputs: Any) -> Tensor:
        """`HiddenStates` gives the model the tokens alone, so a hook adds the other inputs."""
        with self.model.register_forward_pre_hook(
            lambda _, args, own: (args, own | inputs), with_kwargs=True
        ):
            found = self.states.read(self._row(tokens), lambda _, states: states[0, places].float().cpu())
        return found[self.layer]

    def _row(self, values: Sequence[int]) -> Tensor:
        return torch.tensor([values], device=self.model.device)


def load_pair_states(place: Place, precision: str, trusted: bool, prompt: str, depth: float) -> PairStates:
    read_config(place.weights)
    with loading(place.weights, trusted):
        config = AutoConfig.from_pretrained(place.weights, trust_remote_code=trusted)
    is_masked = type(config) in MODEL_FOR_MASKED_LM_MAPPING and not getattr(config, "is_decoder", False)
    if is_masked or config.is_encoder_decoder:
        raise AnalogonError(
            f"The method 'relation' needs a causal model, and this one is of type {config.model_type}. Name one "
            "such as HuggingFaceTB/SmolLM2-360M, or remove 'method'."
        )
    model, tokenizer = load_language_model(place.weights, choose_device(place.device), precision, trusted)
    return PairStates(model, tokenizer, prompt, depth, place.after)
