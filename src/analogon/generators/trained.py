"""The models that Analogon trains, as generators: Seq2Seq and end-to-end."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

lazy import torch

from analogon.generators.local import Decoded
from analogon.generators.protocol import Output, Premises, Stream, Streaming
from analogon.kinds import Place
from analogon.models.trained import CARD, require_card
lazy from analogon.generators.decoding import Decoder, Request
lazy from analogon.models.language import decode_tokens, round_trip
lazy from analogon.models.placement import choose_device
lazy from analogon.models.trained_solver import load_solver
lazy from analogon.models.trained_t5 import load_t5, separated, tokenize

_TASKS = ("seq2seq", "end-to-end")


class TrainedT5(Decoded):
    """It takes no prompt, and runs whole on one device."""

    names = ("a folder that Analogon trained",)
    patience, usual_limit = 2, 300
    precision: Literal["float32", "bfloat16", "float16"] | None = None

    @classmethod
    def claims(cls, name: str, settings: Mapping[str, Any]) -> bool:
        return Path(name, CARD).expanduser().is_file()

    def keyed(self) -> dict[str, Any]:
        return super().keyed() | {"kind": "trained"}

    def load(self, place: Place) -> TrainedGenerator:
        return TrainedGenerator(self, place.weights, choose_device(place.device))

    def signature(self, place: Place) -> dict[str, Any]:
        trained = require_card(place.weights, "a generator", *_TASKS)["signature"]
        return trained | super().signature(place) | {"training_seed": trained.get("seed")}


class TrainedGenerator(Streaming):
    """Each distinct input is encoded once a call: a pair for Seq2Seq, a sentence for end-to-end."""

    def __init__(self, kind: TrainedT5, folder: Path, device: torch.device) -> None:
        card = require_card(folder, "a generator", *_TASKS)
        t5, self.tokenizer = load_t5(folder, kind.precision or "float32")
        self.kind, self.decoder = kind, Decoder(t5.to(device), kind.batch_size)
        self.chunks_at_once = self.decoder.chunks_at_once
        self.solver = load_solver(folder, card).to(device) if card["task"] == "end-to-end" else None

    def draw(self, premises: Sequence[Premises], streams: Sequence[Stream]) -> list[Output]:
        with torch.inference_mode():
            requests = self._requests(premises) if premises else []
        completions = self.decoder.decode(requests, self.kind.sampling, self.kind.limit, streams)
        return [Output(decode_tokens(self.tokenizer, each.tokens), each.truncated) for each in completions]

    def _requests(self, premises: Sequence[Premises]) -> list[Request]:
        texts = list(dict.fromkeys(text for terms in premises for text in terms))
        tokens = dict(zip(texts, tokenize(self.tokenizer, texts), strict=True))
        if self.solver is None:
            pairs = list(dict.fromkeys((a, b) for a, b, _ in premises))
            sources = [separated(self.tokenizer, tokens[a]) + tokens[b] for a, b in pairs]
            states = dict(zip(pairs, self.decoder.encode(sources), strict=True))
            prefixes = {c: separated(self.tokenizer, tokens[c]) for _, _, c in premises}
            return [Request(states=states[a, b], prefix=prefixes[c]) for a, b, c in premises]
        vectors = torch.stack([each.float().mean(0) for each in self.decoder.encode(list(tokens.values()))])
        number = {text: row for row, text in enumerate(texts)}
        rows = torch.tensor([[number[text] for text in terms] for terms in premises], device=vectors.device)
        return [Request(states=vector[None]) for vector in self.solver(vectors, rows)]

    def round_trip(self, texts: Sequence[str]) -> list[str]:
        return round_trip(self.tokenizer, texts)
