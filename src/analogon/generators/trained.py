"""The models that Analogon trains, as generators: Seq2Seq and end-to-end."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from analogon.generators.decoding import Decoder, Request, Sampling
from analogon.generators.protocol import Output, Premises
from analogon.models.language import decode_tokens, round_trip
from analogon.models.trained import require_card
from analogon.models.trained_solver import load_solver
from analogon.models.trained_t5 import load_t5, separated, tokenize


@dataclass(frozen=True)
class TrainedGenerator:
    """Each distinct input is encoded once a call: a pair for Seq2Seq, a sentence for end-to-end."""

    tokenizer: Any
    decoder: Decoder
    solver: torch.nn.Module | None  # None for Seq2Seq
    sampling: Sampling
    max_new_tokens: int
    signature: dict[str, str]

    @torch.inference_mode()
    def generate(self, premises: Sequence[Premises], seed: int) -> list[Output]:
        if not premises:
            return []
        texts = list(dict.fromkeys(text for terms in premises for text in terms))
        tokens = dict(zip(texts, tokenize(self.tokenizer, texts), strict=True))
        if self.solver is None:
            pairs = list(dict.fromkeys((a, b) for a, b, _ in premises))
            sources = [separated(self.tokenizer, tokens[a]) + tokens[b] for a, b in pairs]
            states = dict(zip(pairs, self.decoder.encode(sources), strict=True))
            requests = [
                Request(states=states[a, b], prefix=separated(self.tokenizer, tokens[c]))
                for a, b, c in premises
            ]
        else:
            vectors = torch.stack(
                [states.float().mean(0) for states in self.decoder.encode(list(tokens.values()))]
            )
            number = {text: row for row, text in enumerate(texts)}
            rows = torch.tensor(
                [[number[text] for text in terms] for terms in premises], device=vectors.device
            )
            requests = [Request(states=vector[None]) for vector in self.solver(vectors, rows)]
        completions = self.decoder.decode(requests, self.sampling, self.max_new_tokens, seed)
        return [Output(decode_tokens(self.tokenizer, each.tokens), each.truncated) for each in completions]

    def round_trip(self, texts: Sequence[str]) -> list[str]:
        return round_trip(self.tokenizer, texts)


def load(
    folder: Path,
    device: torch.device,
    sampling: Sampling,
    max_new_tokens: int = 300,
    batch_size: int | None = None,
    precision: str = "float32",
) -> TrainedGenerator:
    card = require_card(folder, "a generator", "seq2seq", "end-to-end")
    t5, tokenizer = load_t5(folder, precision)
    decoder = Decoder(t5.to(device), batch_size)
    solver = load_solver(folder, card).to(device) if card["task"] == "end-to-end" else None
    return TrainedGenerator(tokenizer, decoder, solver, sampling, max_new_tokens, card["signature"])
