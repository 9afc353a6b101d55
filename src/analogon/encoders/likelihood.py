"""How likely a causal language model finds each text, as a two-column encoding.

A distractor begins as its source does, so texts are read as a tree in which a shared beginning is read once.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import torch

from analogon.encoders.protocol import EncoderKind
from analogon.errors import AnalogonError
from analogon.kinds import Place, Source
lazy from analogon.encoders.equal_length import Tokens, token_limit
lazy from analogon.models.language import load_language_model
lazy from analogon.models.onednn import OneDnnLinear
lazy from analogon.models.placement import any_shape, choose_device
lazy from analogon.models.threads import SHORT, may_share, side_by_side


class Likelihood:
    """For each text, the log-probability of it as a whole line, and its number of tokens."""

    together = str  # texts that are close in this order should be encoded in one call

    def __init__(self, model: Any, tokenizer: Any):
        self.model, self.tokenizer, self.limit = model, tokenizer, token_limit(model, tokenizer)
        self.newline = tokenizer.encode("\n", add_special_tokens=False)[-1:]
        self.truncated = 0
        self.on_progress: Callable[[int], object] = lambda texts: None
        # A tree's mask would override a sliding window, so no tree is larger than one.
        nodes = 256 if model.device.type == "cpu" else 2048
        config = model.config.get_text_config()
        window = getattr(config, "sliding_window", None) or getattr(config, "window_size", None) or nodes
        self._nodes = min(nodes, window, self.limit) if self._reads_trees() else 0
        self.shared = False
        self.shared, self.truncated = may_share(model, self.encode), 0

    def encode(self, texts: list[str]) -> NDArray[np.float32]:
        lines = list(map(self._line, self.tokenizer(texts, verbose=False)["input_ids"]))
        found: dict[Tokens, float] = {}
        trees = list(_trees(sorted(set(lines)), self._nodes))
        shared = self.shared and max(map(len, lines)) <= SHORT
        read = side_by_side(self._read, trees, len(trees) if shared else 1)
        with any_shape():
            for tree, values in zip(trees, read, strict=True):
                found.update(zip(tree, values, strict=True))
                self.on_progress(len(tree))
        return np.array([(found[line], len(line) - 1) for line in lines], np.float32)

    def _line(self, tokens: list[int]) -> Tokens:
        start = [] if tokens[:1] == [self.tokenizer.bos_token_id] else self.newline
        line = (*start, *tokens, *self.newline)
        self.truncated += len(line) > self.limit
        return line[: self.limit]

    def _read(self, lines: Sequence[Tokens]) -> list[float]:
        nodes: dict[Tokens, int] = {}
        paths = [[nodes.setdefault(line[:n], len(nodes)) for n in range(1, len(line))] for line in lines]
        inputs = {"input_ids": torch.tensor([[node[-1] for node in nodes]])}
        if len(lines) > 1:
            apart = np.ones((len(nodes), len(nodes)), bool)
            for path in paths:
                apart[np.ix_(path, path)] = ~np.tri(len(path), dtype=bool)
            inputs["attention_mask"] = torch.from_numpy(apart)[None, None] * torch.finfo().min
            inputs["position_ids"] = torch.tensor([[len(node) - 1 for node in nodes]])
        with torch.inference_mode(), OneDnnLinear():
            placed = {name: each.to(self.model.device) for name, each in inputs.items()}
            scores = self.model(**placed, use_cache=False).logits[0].log_softmax(dim=1)
        steps = scores[[n for path in paths for n in path], [token for line in lines for token in line[1:]]]
        return [each.sum().item() for each in steps.cpu().split(list(map(len, paths)))]

    def _reads_trees(self) -> bool:
        """Recurrent and convolutional layers ignore the mask, and some models refuse it or the positions."""
        lines = [self._line(self.tokenizer(text).input_ids) for text in ("I saw a cat", "I was here")]
        alone = [self._read([line])[0] for line in lines]
        with suppress(RuntimeError, ValueError, TypeError, IndexError):
            return np.allclose(self._read(lines), alone, rtol=0, atol=1e-3)
        return False


def _trees(lines: Sequence[Tokens], most: int) -> Iterator[list[Tokens]]:
    """Runs of lines with at most `most` distinct beginnings, or of one line."""
    tree: list[Tokens] = []
    nodes: set[Tokens] = set()
    for line in lines:
        own = {line[:n] for n in range(1, len(line))}
        if tree and len(nodes | own) > most:
            yield tree
            tree, nodes = [], set()
        tree.append(line)
        nodes |= own
    yield tree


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
