"""A causal model reads many lines as one tree, in which a shared beginning is read once."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import torch

from analogon.models.onednn import linears_on
from analogon.models.placement import any_shape
from analogon.models.threads import SHORT, may_share, side_by_side

type Tokens = tuple[int, ...]


class Trees:
    """`line` gives a text's tokens, and `limit` is the most that the model reads."""

    def __init__(self, model: Any, line: Callable[[str], Tokens], limit: int) -> None:
        self.model, self._shared = model, False
        # A tree's mask would override a sliding window, so no tree is larger than one.
        nodes = 256 if model.device.type == "cpu" else 2048
        config = model.config.get_text_config()
        window = getattr(config, "sliding_window", None) or getattr(config, "window_size", None) or nodes
        reads_trees = self._reads_trees([line("I saw a cat"), line("I was here")])
        self.nodes = min(nodes, window, limit) if reads_trees else 0  # of a tree; 0 for a line at a time
        self._shared = may_share(model, lambda texts: list(self.read(map(line, texts))))

    def read(self, lines: Iterable[Tokens]) -> Iterator[dict[Tokens, float]]:
        """A tree at a time, the log-probability of each distinct line, given its first token."""
        distinct = sorted(set(lines))
        trees = list(_trees(distinct, self.nodes))
        shared = self._shared and max(map(len, distinct)) <= SHORT
        read = side_by_side(self._read, trees, len(trees) if shared else 1)
        with any_shape():
            for tree, values in zip(trees, read, strict=True):
                yield dict(zip(tree, values, strict=True))

    def _read(self, lines: Sequence[Tokens]) -> list[float]:
        nodes: dict[Tokens, int] = {}
        paths = [[nodes.setdefault(line[:n], len(nodes)) for n in range(1, len(line))] for line in lines]
        inputs = {"input_ids": torch.tensor([[node[-1] for node in nodes]])}
        if len(lines) > 1:
            apart = np.ones((len(nodes), len(nodes)), bool)
            for path in paths:
                apart[np.ix_(path, path)] = ~np.tri(len(path), dtype=bool)
            mask, dtype = torch.from_numpy(apart)[None, None].to(self.model.device), self.model.dtype
            inputs["attention_mask"] = mask.to(dtype) * torch.finfo(dtype).min
            inputs["position_ids"] = torch.tensor([[len(node) - 1 for node in nodes]])
        with torch.inference_mode(), linears_on(self.model.device):
            placed = {name: each.to(self.model.device) for name, each in inputs.items()}
            scores = self.model(**placed, use_cache=False).logits[0].log_softmax(1, torch.float32)
        steps = scores[[n for path in paths for n in path], [token for line in lines for token in line[1:]]]
        return [each.sum().item() for each in steps.cpu().split(list(map(len, paths)))]

    def _reads_trees(self, lines: Sequence[Tokens]) -> bool:
        """Recurrent and convolutional layers ignore the mask, and some models refuse it or the positions."""
        with any_shape():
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
        if tree and len(nodes) + len(own - nodes) > most:
            yield tree
            tree, nodes = [], set()
        tree.append(line)
        nodes |= own
    yield tree
