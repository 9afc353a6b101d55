"""How likely a causal language model finds each text, as a two-column encoding.

A distractor begins as its source does, so texts are read as a tree in which a shared beginning is read once.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analogon.encoders.protocol import EncoderKind
from analogon.errors import AnalogonError
from analogon.kinds import Place, Source
lazy from analogon.encoders.equal_length import Tokens, token_limit
lazy from analogon.models.language import load_language_model
lazy from analogon.models.placement import choose_device
lazy from analogon.models.trees import Trees


class Likelihood:
    """For each text, the log-probability of it as a whole line, and its number of tokens."""

    together = str  # texts that are close in this order should be encoded in one call

    def __init__(self, model: Any, tokenizer: Any):
        self.model, self.tokenizer, self.limit = model, tokenizer, token_limit(model, tokenizer)
        self.newline = tokenizer.encode("\n", add_special_tokens=False)[-1:]
        self.truncated = 0
        self.on_progress: Callable[[int], object] = lambda texts: None
        self._trees = Trees(model, lambda text: self._line(tokenizer(text).input_ids), self.limit)
        self.truncated = 0

    def encode(self, texts: list[str]) -> NDArray[np.float32]:
        lines = list(map(self._line, self.tokenizer(texts, verbose=False)["input_ids"]))
        found: dict[Tokens, float] = {}
        for tree in self._trees.read(lines):
            found |= tree
            self.on_progress(len(tree))
        return np.array([(found[line], len(line) - 1) for line in lines], np.float32)

    def _line(self, tokens: list[int]) -> Tokens:
        start = [] if tokens[:1] == [self.tokenizer.bos_token_id] else self.newline
        line = (*start, *tokens, *self.newline)
        self.truncated += len(line) > self.limit
        return line[: self.limit]


class Reader(EncoderKind):
    """No encoder to score: it has no name, and only a solver asks for it."""

    @property
    def source(self) -> Source:
        return Source(self.model)

    def keyed(self) -> dict[str, Any]:
        return {"likelihood": True}

    def load(self, place: Place) -> Likelihood:
        model, tokenizer = load_language_model(place.weights, choose_device(place.device))
        if model.config.is_encoder_decoder:
            raise AnalogonError(f"'{self.model}' is an encoder-decoder. Reranking needs a causal model.")
        return Likelihood(model, tokenizer)

    def signature(self, place: Place) -> dict[str, str]:
        return {"reader": place.identity}
