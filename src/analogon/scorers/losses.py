"""Perplexities under causal, masked and encoder-decoder models.

Nothing is padded. Texts with the same tokens are read once, and so tie exactly.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from transformers import MODEL_FOR_MASKED_LM_MAPPING, AutoConfig, AutoModelForMaskedLM, AutoTokenizer

from analogon.encoders.equal_length import token_limit
from analogon.errors import AnalogonError, listed
from analogon.models.hub import read_config
from analogon.models.language import as_text, dtype_of, load_language_model, marked_ids
from analogon.models.onednn import pack
from analogon.models.placement import any_shape, loading
from analogon.models.trees import Tokens, Trees
from analogon.scorers.protocol import Asked, Raw

type Reading = tuple[Tokens, ...]  # the lines that a model is given for one choice


class Losses:
    def __init__(self, model: Any, tokenizer: Any) -> None:
        self.model, self.tokenizer, self.limit = model, tokenizer, token_limit(model.base_model, tokenizer)
        self.batch_tokens = 512 if model.device.type == "cpu" else 4096
        if model.device.type == "cpu":
            pack(model)

    def texts(self, a: str, b: str, c: str, d: str) -> tuple[str, ...]:
        return (f"{a} is to {b} what {c} is to {d}",)

    def losses(self, readings: Sequence[Reading]) -> dict[Reading, float]:
        """The mean loss of a token."""
        raise NotImplementedError

    def score(self, questions: Sequence[Asked], seed: int) -> list[Raw]:
        asked = [[(*map(self.line, self.texts(a, b, *each)),) for each in own] for a, b, own in questions]
        with torch.inference_mode(), any_shape():
            losses = self.losses(sorted({*own for own in asked}))
        if not np.isfinite([*losses.values()]).all():
            raise AnalogonError("The model's losses overflow. Set 'precision' to float32 or bfloat16.")
        # A byte-level tokenizer's unknown token is its end or start token, which no text gives.
        unknown = {self.tokenizer.unk_token_id} - set(self.line(""))
        return [
            {
                "scores": np.exp([losses[each] for each in own]).tolist(),
                "unknown": any(unknown.intersection(line) for each in own for line in each),
            }
            for own in asked
        ]

    def line(self, text: str) -> Tokens:
        tokens = marked_ids(self.tokenizer, as_text(self.tokenizer, text), special=True)
        if len(tokens) > self.limit:
            raise AnalogonError(
                f"{listed([text])} has {len(tokens):,} tokens, and the model reads {self.limit:,}. Cut off, it "
                "would lose its choice. Shorten the question, or name a model with room for it."
            )
        return tuple(tokens)

    def _batches[T](self, items: Iterable[T], lines: Callable[[T], Reading]) -> Iterator[tuple[T, ...]]:
        """Of items whose lines have the same lengths."""
        alike = defaultdict[tuple[int, ...], list[T]](list)
        for item in items:
            alike[*map(len, lines(item))].append(item)
        for lengths, own in alike.items():
            yield from batched(own, max(1, self.batch_tokens // max(lengths)), strict=False)

    def _tensor(self, rows: Iterable[Hashable]) -> Tensor:
        return torch.tensor(list(rows), device=self.model.device)


class Causal(Losses):
    """All tokens but the first. The choices' common beginning is read once, if the model can read a tree."""

    def __init__(self, model: Any, tokenizer: Any) -> None:
        super().__init__(model, tokenizer)
        self.trees = Trees(model, self.line, self.limit)

    def losses(self, readings: Sequence[Reading]) -> dict[Reading, float]:
        if self.trees.nodes:
            trees = self.trees.read(line for (line,) in readings)
            return {(line,): -value / (len(line) - 1) for tree in trees for line, value in tree.items()}
        found: dict[Reading, float] = {}
        for batch in self._batches(readings, tuple):
            ids = self._tensor(line for (line,) in batch)
            logits = self.model(ids[:, :-1], use_cache=False).logits
            found.update(zip(batch, _mean_losses(logits, ids[:, 1:]), strict=True))
        return found


class Masked(Losses):
    """Each token masked in turn, special tokens aside (Salazar et al. 2020)."""

    def losses(self, readings: Sequence[Reading]) -> dict[Reading, float]:
        added, mask = set(self.line("")), self.tokenizer.mask_token_id
        # Choices that differ in one token have a pass in common: that in which it is masked.
        wanted = defaultdict[tuple[Tokens, int], list[Tokens]](list)
        for (line,) in readings:
            for at in (at for at, token in enumerate(line) if token not in added):
                wanted[(*line[:at], mask, *line[at + 1 :]), at].append(line)
        found = defaultdict[Tokens, list[float]](list)
        for batch in self._batches(wanted, lambda each: each[:1]):
            logits = self._logits(*map(self._tensor, zip(*batch, strict=True)))
            own = [(row, line, line[each[1]]) for row, each in enumerate(batch) for line in wanted[each]]
            rows, lines, tokens = map(list, zip(*own, strict=True))
            for line, value in zip(
                lines, logits.log_softmax(1, torch.float32)[rows, tokens].tolist(), strict=True
            ):
                found[line].append(-value)
        return {(line,): float(np.mean(values)) for line, values in found.items()}

    def _logits(self, ids: Tensor, places: Tensor) -> Tensor:
        """At one place of each line. The output layer, a third of the work, is given no other."""
        rows, head = torch.arange(len(ids), device=ids.device), self.model.get_output_embeddings()
        if not isinstance(head, torch.nn.Linear):
            return self.model(ids).logits[rows, places]
        with head.register_forward_pre_hook(lambda _, given: given[0][rows, places, None]):
            logits = self.model(ids).logits
        return logits[rows, places * (logits.shape[1] > 1)]


class EncoderDecoder(Losses):
    """All that it writes, the end token too. The encoder reads (a, b) once for all the choices."""

    def texts(self, a: str, b: str, c: str, d: str) -> tuple[str, ...]:
        return f"generate analogy: {a} is to {b}", f"{c} is to {d}"

    def losses(self, readings: Sequence[Reading]) -> dict[Reading, float]:
        states: dict[Tokens, Tensor] = {}
        for sources in self._batches(dict.fromkeys(each[0] for each in readings), lambda source: (source,)):
            encoded = self.model.get_encoder()(input_ids=self._tensor(sources))
            states.update(zip(sources, encoded.last_hidden_state, strict=True))
        found: dict[Reading, float] = {}
        for batch in self._batches(readings, tuple):
            read = type(encoded)(last_hidden_state=torch.stack([states[source] for source, _ in batch]))
            labels = self._tensor(target for _, target in batch)
            logits = self.model(encoder_outputs=read, labels=labels, use_cache=False).logits
            found.update(zip(batch, _mean_losses(logits, labels), strict=True))
        return found


def _mean_losses(logits: Tensor, labels: Tensor) -> list[float]:
    losses = F.cross_entropy(logits.flatten(0, 1).float(), labels.flatten(), reduction="none")
    return losses.view(labels.shape).mean(dim=1).tolist()


def load_losses(folder: Path, device: torch.device, precision: str, trusted: bool) -> Losses:
    read_config(folder)
    with loading(folder, trusted):
        config = AutoConfig.from_pretrained(folder, trust_remote_code=trusted)
    if config.is_encoder_decoder:
        return EncoderDecoder(*load_language_model(folder, device, precision, trusted))
    if type(config) not in MODEL_FOR_MASKED_LM_MAPPING or getattr(config, "is_decoder", False):
        return Causal(*load_language_model(folder, device, precision, trusted))
    if precision == "4bit":
        raise AnalogonError("'precision: 4bit' is not offered for a masked model. Use bfloat16.")
    with loading(folder, trusted):
        options = {"dtype": dtype_of(precision), "device_map": device, "trust_remote_code": trusted}
        model, report = AutoModelForMaskedLM.from_pretrained(folder, output_loading_info=True, **options)
        tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=trusted)
    if report["missing_keys"] or tokenizer.mask_token_id is None:
        raise AnalogonError(
            f"The model in {folder} was saved without what predicts a masked token, so it has no perplexity. "
            "Name it with --encoder."
        )
    return Masked(model, tokenizer)
