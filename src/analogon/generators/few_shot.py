"""`few-shot:<model>`: a small base model continues a list of solved analogies. It is what `solve` asks by default."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from analogon.errors import AnalogonError
from analogon.generators.local import Weighted
from analogon.generators.protocol import Output, Premises, Stream, Streaming
from analogon.kinds import Place, Source
lazy from analogon.generators.decoding import Decoder, Request, Sampling
lazy from analogon.models.language import as_text, decode_tokens, load_language_model, marked_ids
lazy from analogon.models.placement import choose_device

VERSION = "1"  # raise it when the same model would give other answers
_WORDS, _ARROWS = "{} is to {} as {} is to", "\n{} -> {}\n{} ->"
_SOLVED = (  # model-written
    ("mouse", "mice", "tooth", "teeth"),
    (
        "The shop opens at nine.",
        "Does the shop open at nine?",
        "Your aunt keeps bees.",
        "Does your aunt keep bees?",
    ),
    ("Egypt", "Cairo", "Peru", "Lima"),
    ("husband", "wife", "actor", "actress"),
    ("We take the bus.", "We took the bus.", "Anna writes poems.", "Anna wrote poems."),
    ("wet", "dry", "early", "late"),
    ("The tea is sweet.", "The tea is not sweet.", "My keys are lost.", "My keys are not lost."),
    ("painter", "brush", "writer", "pen"),
    ("The road is wide.", "The road is narrow.", "This bag is full.", "This bag is empty."),
    ("sheep", "lamb", "horse", "foal"),
)
_DRAWS = 16  # of each order of the terms, where every likeliest answer only repeats a premise


class FewShotModel(Weighted):
    names = ("few-shot:MODEL",)
    tag, usual_limit = "few-shot-", 100

    @property
    def source(self) -> Source:
        return Source(self.model.partition(":")[2], self.revision, self.trusted)

    def keyed(self) -> dict[str, Any]:
        shape = [] if self.precision == "float32" else ["batch_size"]
        return {"kind": "few-shot", "method": VERSION} | self.values("precision", *shape)

    def load(self, place: Place) -> FewShot:
        device, precision = choose_device(place.device), self.precision or "float32"
        model, tokenizer = load_language_model(place.weights, device, precision, self.trusted)
        if model.config.is_encoder_decoder:
            raise AnalogonError(
                f"'{self.model}' names an encoder-decoder. It needs a model that continues text."
            )
        return FewShot(model, tokenizer, self)

    def signature(self, place: Place) -> dict[str, Any]:
        return super().signature(place) | {"few_shot": VERSION}


class FewShot(Streaming):
    def __init__(self, model: Any, tokenizer: Any, kind: FewShotModel) -> None:
        self._decoder, self._tokenizer, self._limit = Decoder(model, kind.batch_size), tokenizer, kind.limit
        self._room = getattr(model.config.get_text_config(), "max_position_embeddings", 4096) - kind.limit

    def draw(self, premises: Sequence[Premises], streams: Sequence[Stream]) -> list[Output]:
        """Three ways to put the question vote. a : c :: b : d holds as well, and there c is less tempting to copy."""
        swapped, greedy = [Premises(a, c, b) for a, b, c in premises], Sampling(greedy=True)
        in_words = self._continue(_WORDS, [*premises, *swapped], greedy, 0)
        arrows, outputs = self._continue(_ARROWS, premises, greedy, 0), []
        for place, (asked, (seed, number)) in enumerate(zip(premises, streams, strict=True)):
            first = in_words[place]
            if not (votes := _votes([first, arrows[place], in_words[len(premises) + place]], asked)):
                orders = [asked, swapped[place]] * _DRAWS
                own = [(seed, number * len(orders) + n) for n in range(len(orders))]
                votes = _votes(self._continue(_WORDS, orders, Sampling(), own), asked)
            outputs.append(max(votes, key=votes.__getitem__, default=first))
        return outputs

    def _continue(
        self, line: str, asked: Sequence[Premises], sampling: Sampling, streams: int | Sequence[Stream]
    ) -> list[Output]:
        def has_ended(tokens: list[int]) -> bool:
            return "\n" in decode_tokens(self._tokenizer, tokens[-1:])

        written = self._decoder.decode(
            [self._request(line, each) for each in asked], sampling, self._limit, streams, has_ended
        )
        texts = [decode_tokens(self._tokenizer, each.tokens).partition("\n")[0].strip() for each in written]
        return [Output(text, each.truncated) for text, each in zip(texts, written, strict=True)]

    def _request(self, line: str, premises: Premises) -> Request:
        # A solved analogy that shares a term with the question could give its answer away.
        lines = [f"{line.format(*each)} {each[3]}\n" for each in _SOLVED if set(each).isdisjoint(premises)]
        question = line.format(*(as_text(self._tokenizer, " ".join(term.split())) for term in premises))
        if len(tokens := marked_ids(self._tokenizer, "".join(lines) + question, special=True)) > self._room:
            raise AnalogonError(
                f"The analogy with c = '{premises.c[:60]}' is too long for this model. Shorten it."
            )
        return Request(tokens)


def _votes(outputs: Sequence[Output], asked: Premises) -> Counter[Output]:
    """A premise is the answer only where a is b or c."""
    barred = ("",) if asked.a in (asked.b, asked.c) else ("", *asked)
    return Counter(each for each in outputs if each.text not in barred)
