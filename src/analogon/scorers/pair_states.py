"""A causal model's hidden states on the line `- a : b`, which continues a prompt."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from copy import deepcopy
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
from analogon.models.onednn import linears_on
from analogon.models.placement import any_shape, choose_device, loading
from analogon.models.trees import Tokens, grouped, nodes_of, tree_mask
from analogon.scorers.protocol import Pair


class Line(NamedTuple):
    tokens: Tokens
    first: int  # how many of them are a's


class PairStates:
    """The prompt is read once, and then many lines as one tree, in which a shared beginning is read once.

    Where a sample shows that the model cannot do that, each line is read after a copy of the prompt.
    """

    def __init__(self, model: Any, tokenizer: Any, prompt: str, depth: float, after: ExitStack) -> None:
        self.model, self.tokenizer, config = model.base_model, tokenizer, model.config.get_text_config()
        self.layer = max(1, round(depth * config.num_hidden_layers))
        self.limit = token_limit(self.model, tokenizer)
        start = [token for token in tokenizer.encode("-")[:1] if token == tokenizer.bos_token_id]
        self.prompt = (*start, *text_ids(tokenizer, f"{prompt}\n-"))
        # The second a is one token, so that a convolution would show the first line in its state.
        sample = [self._line(pair) for pair in (("a big dog", "bone"), ("cat", "ball"))]
        self.states = HiddenStates(self.model, [self.layer], self._row(sample[0].tokens), after)
        self.room = 0  # for the tokens of a tree
        with torch.inference_mode(), any_shape():
            alone = torch.cat([self._alone(line) for line in sample])
            with suppress(RuntimeError, ValueError, TypeError, IndexError, AttributeError):
                self.cache = self.model(self._row(self.prompt), use_cache=True).cache
                error = (self._together(sample) - alone).norm() / (alone - alone.mean(0)).norm()
                if error < max(1e-3, 8 * torch.finfo(model.dtype).eps):
                    # A tree's mask would override a sliding window, so no tree reaches beyond one.
                    window = getattr(config, "sliding_window", None) or getattr(config, "window_size", None)
                    most = min(window or self.limit, self.limit) - len(self.prompt)
                    self.room = min(384 if model.device.type == "cpu" else 2048, most)

    def read(self, pairs: Sequence[Pair]) -> NDArray[np.float32]:
        """The states at the last tokens of a and of b, as (2, pairs, width)."""
        lines, found = list(map(self._line, pairs)), dict[Line, Tensor]()
        with torch.inference_mode(), any_shape(), linears_on(self.model.device):
            for tree in grouped(sorted(set(lines)), lambda line: line.tokens, self.room):
                states = self._together(tree) if len(tree[0].tokens) <= self.room else self._alone(tree[0])
                found.update(zip(tree, states.split(2), strict=True))
        if not np.isfinite(stacked := np.stack([found[line].numpy() for line in lines], axis=1)).all():
            raise AnalogonError("The model's states overflow. Set 'precision' to float32 or bfloat16.")
        return stacked

    def has_unknown(self, text: str) -> bool:
        return self.tokenizer.unk_token_id in self._tokens(text)

    def _tokens(self, text: str) -> list[int]:
        """As within a line: some tokenizers treat the start of a text differently."""
        return text_ids(self.tokenizer, f"- {text}")[len(text_ids(self.tokenizer, "-")) :]

    def _line(self, pair: Pair) -> Line:
        a, colon, b = map(self._tokens, (pair[0], ":", pair[1]))
        tokens = (*a, *colon, *b)
        if (total := len(self.prompt) + len(tokens)) > self.limit:
            raise AnalogonError(
                f"With the prompt, the pair {listed(list(pair))} has {total:,} tokens, and the model reads "
                f"{self.limit:,}. Shorten the pair, or name a model with room for it."
            )
        return Line(tokens, max(len(a), 1))

    def _alone(self, line: Line) -> Tensor:
        places = [len(self.prompt) + line.first - 1, -1]
        return self._states((*self.prompt, *line.tokens), places, use_cache=False)

    def _together(self, lines: Sequence[Line]) -> Tensor:
        (nodes, paths), before = nodes_of(line.tokens for line in lines), len(self.prompt)
        return self._states(
            [node[-1] for node in nodes],
            [path[at] for line, path in zip(lines, paths, strict=True) for at in (line.first - 1, -1)],
            attention_mask=tree_mask(self.model, paths, before),
            position_ids=self._row([before + len(node) - 1 for node in nodes]),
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
