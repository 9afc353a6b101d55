"""Generators with no model of ours behind them: the copying baselines, and users' own objects."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from analogon.errors import AnalogonError, unknown
from analogon.generators.protocol import Generator, GeneratorKind, Output, Premises
from analogon.kinds import Own, Place


@dataclass(frozen=True)
class OneByOne:
    answer: Callable[[str, str, str], str | Output]

    def generate(self, premises: Sequence[Premises], seed: int) -> list[str | Output]:
        return [self.answer(*each) for each in premises]


class Copying(GeneratorKind):
    names = ("copy-a", "copy-b", "copy-c")

    @classmethod
    def claims(cls, name: str, settings: Mapping[str, Any]) -> bool:
        if name not in cls.names and name.startswith("copy-") and "/" not in name and not Path(name).exists():
            raise unknown("baseline", name, cls.names)
        return name in cls.names

    def keyed(self) -> dict[str, Any]:
        return {"kind": "copy", "model": self.model}

    def load(self, place: Place) -> Generator:
        return OneByOne(lambda *premises: premises[self.names.index(self.model)])


class OwnGenerator(Own, GeneratorKind):
    gpus_needed = 1

    def keyed(self) -> dict[str, Any]:
        return {"kind": "factory", "model": self.model} | super().keyed()

    def load(self, place: Place) -> Generator:
        return _adopt(self.make())

    def signature(self, place: Place) -> dict[str, Any]:
        return {"model": self.model if self.object_key else self.identity}


def _adopt(thing: Any) -> Generator:
    if hasattr(thing, "generation_config"):
        raise AnalogonError(
            "A transformers model comes without its tokenizer. Name its id, or save both into a folder with "
            "`save_pretrained` and name that."
        )
    if callable(getattr(thing, "generate", None)):
        return thing
    if callable(thing):
        return OneByOne(thing)
    kind = type(thing).__name__
    raise AnalogonError(f"A {kind} is no generator. It needs generate(premises, seed), or to take a, b, c.")


def outputs_of(generator: Generator, premises: Sequence[Premises], seed: int) -> list[Output]:
    """Exactly one output for each of `premises`."""
    returned = generator.generate(premises, seed)
    outputs = [returned] if returned is None or isinstance(returned, str) else list(returned)
    for output in outputs:
        if not isinstance(output, str | Output):
            raise AnalogonError(f"The generator returned a {type(output).__name__}. It must return strings.")
    if len(outputs) != len(premises):
        raise AnalogonError(
            f"The generator returned {len(outputs)} outputs for {len(premises)} analogies. It must return "
            "one for each, an empty string where it has no answer."
        )
    return [Output(output) if isinstance(output, str) else output for output in outputs]
