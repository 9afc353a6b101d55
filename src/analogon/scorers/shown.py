"""A model that is shown the choices under letters, and names one.

Models favour some letters. So a question is asked once for each rotation of a seeded order, which puts every choice
under every letter, and a choice's score is the number of replies that name it.
"""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from string import ascii_uppercase
from typing import Any, Literal, Self

import numpy as np
from pydantic import PositiveInt, model_validator

from analogon.errors import AnalogonError, listed
from analogon.evaluation.text.letters import named_option
from analogon.generators.plain import outputs_of
from analogon.generators.prompt import Sort
from analogon.generators.prompted import PromptedModel
from analogon.generators.protocol import GeneratorKind, Premises
from analogon.generators.registry import GENERATORS
from analogon.generators.served import Server
from analogon.kinds import Kind, Place, Source
from analogon.models.server import Remote
from analogon.notes import note
from analogon.scorers.protocol import Asked, Loaded, Raw, ScorerKind
from analogon.settings import about

TEMPLATE = Path(__file__).with_name("shown.txt")  # its {c} takes the options


def _as_in(kind: type[Kind], name: str) -> Any:
    return kind.model_fields[name]


class Shown(ScorerKind):
    """It asks through a generator, which gets those of its settings that it has too."""

    offers, is_seeded = "options", True
    rotate: bool = about(True, "Ask with each choice under each letter. Off, it asks once, in a seeded order")
    greedy: bool | None = about(
        None, "Take the likeliest token. By default it does, but for a local model that reasons"
    )
    max_new_tokens: PositiveInt | None = about(None, "The length limit of a reply, as for a generator")
    chat: bool | None = _as_in(Server, "chat")
    _generator: Any = None

    @model_validator(mode="after")
    def _has_generator(self) -> Self:
        given = self.changed(*type(self).model_fields.keys() - {"method", "rotate"})
        own = self.values("model", *given) | {"prompt": str(TEMPLATE), "separator": None}
        own["greedy"] = self.greedy is not False
        self._generator = GENERATORS.parse(own)
        return self

    @property
    def generator(self) -> GeneratorKind:
        return self._generator

    @property
    def source(self) -> Source | None:
        return self.generator.source

    @property
    def is_pinned(self) -> bool:
        return self.generator.is_pinned

    @property
    def processors(self) -> int:
        return self.generator.processors

    def planned(self, device: str) -> tuple[Self, str]:
        copy = self.model_copy()
        copy._generator, device = self.generator.planned(device)
        return copy, device

    def keyed(self) -> dict[str, Any]:
        return self.generator.keyed() | {"method": self.offers} | self.values("rotate", "greedy")

    def tokens(self, choices: float, length: float) -> float:
        return (choices if self.rotate else 1) * (choices * length + 60 + self.generator.limit)

    def load(self, place: Place) -> Showing:
        generator = self.generator
        if self.greedy is None and self.source and Sort.of(place.weights, self.chat) is Sort.REASONING:
            generator = generator.model_copy(update={"greedy": False})
        return Showing(generator.load(place), self.rotate)

    def signature(self, place: Place) -> dict[str, Any]:
        orders = "rotated" if self.rotate else "one"
        return self.generator.signature(place) | {"method": self.offers, "orders": orders}

    @classmethod
    def scores(cls, questions: Sequence[Asked], raws: Sequence[Raw]) -> list[list[float]]:
        every, total, cut, unread = [], 0, 0, 0
        for question, raw in zip(questions, raws, strict=True):
            every.append(votes := [0.0] * len(question.choices))
            for order, reply, truncated in zip(raw["orders"], raw["replies"], raw["truncated"], strict=True):
                named = named_option(reply, [question.choices[each] for each in order], truncated)
                if named is not None:
                    votes[order[named]] += 1
                total += 1
                cut += named is None and truncated
                unread += named is None and not truncated
        if cut:
            note(
                f"{cut:,} of {total:,} replies were cut off before they named an option. Raise max_new_tokens."
            )
        if unread:
            note(f"{unread:,} of {total:,} replies name no single option, and count for none.")
        return every


class ShownLocally(Shown, Loaded):
    names = ("a model that is shown the options",)
    patience = 2
    batch_size: PositiveInt | None = _as_in(PromptedModel, "batch_size")
    placement: Literal["single", "device_map"] = _as_in(PromptedModel, "placement")
    gpus: PositiveInt = about(1, "Of one job")

    @classmethod
    def claims(cls, name: str, settings: Mapping[str, Any]) -> bool:
        return settings.get("method") == cls.offers


class _Served(Remote, ScorerKind):
    """In this order `model` stays the first setting, which is a kind's name."""


class ShownByServer(Shown, _Served):
    names = Server.names
    serve: str | None = _as_in(Server, "serve")
    gpus: PositiveInt = about(1, "Of one job")
    start_timeout: float = _as_in(Server, "start_timeout")


@dataclass(frozen=True)
class Showing:
    generator: Any
    rotate: bool

    @property
    def signature(self) -> dict[str, Any]:
        return getattr(self.generator, "signature", {})

    def may_resume(self) -> bool:
        return self.generator.may_resume()

    def score(self, questions: Sequence[Asked], seed: int) -> list[Raw]:
        orders = [self._orders(question, seed) for question in questions]
        asked = [_premises(each, order) for each, own in zip(questions, orders, strict=True) for order in own]
        outputs, raws = iter(outputs_of(self.generator, asked, seed)), []
        for own in orders:
            said = list(islice(outputs, len(own)))
            replies, truncated = [each.text for each in said], [bool(each.truncated) for each in said]
            raws.append({"orders": own, "replies": replies, "truncated": truncated})
        return raws

    def _orders(self, question: Asked, seed: int) -> list[list[int]]:
        """They follow from the choices alone, so that the control is asked in the same orders."""
        random = np.random.default_rng([seed, zlib.crc32(ascii(question.choices).encode())])
        order = random.permutation(len(question.choices)).tolist()
        return [order[turn:] + order[:turn] for turn in range(len(order) if self.rotate else 1)]


def _premises(question: Asked, order: Sequence[int]) -> Premises:
    if len(order) > len(ascii_uppercase):
        raise AnalogonError(
            f"The question {listed([question.a, question.b])} has {len(order)} choices, which is more than there "
            "are letters. Score it by perplexity, or with an encoder."
        )
    lines = (f"{ascii_uppercase[at]}. {' : '.join(question.choices[each])}" for at, each in enumerate(order))
    return Premises(question.a, question.b, "\n".join(lines))
