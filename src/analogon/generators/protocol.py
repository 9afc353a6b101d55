"""What a generator is: it writes d, given a, b and c."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Protocol, Self

from pydantic import model_validator

from analogon.kinds import Kind, Place
from analogon.settings import about


class Premises(NamedTuple):
    a: str
    b: str
    c: str


class Shown(Premises):
    """With pairs that stand as a and b do, for a prompt to show."""

    examples: tuple[tuple[str, str], ...] = ()

    @classmethod
    def of(cls, terms: Iterable[str], examples: Iterable[tuple[str, str]]) -> Shown:
        shown = cls(*terms)
        shown.examples = tuple(examples)
        return shown


@dataclass(frozen=True)
class Output:
    """What a generator wrote, before any answer is taken out of it."""

    text: str
    truncated: bool | None = None  # whether it stopped at the length limit; None where that is not known
    refused: bool | None = None
    prompt_tokens: int | None = field(default=None, compare=False)
    completion_tokens: int | None = field(default=None, compare=False)  # reasoning included


class Generator(Protocol):
    """One method is required. Two members are used where they exist:

    - `signature: dict[str, str]`, whatever a reader needs to tell whether two runs compare;
    - `round_trip(texts) -> list[str]`, each text after its tokenizer, which gives the ceiling on exact match.
    """

    def generate(self, premises: Sequence[Premises], seed: int) -> Sequence[str | Output]:
        """One output for each of `premises`, in order. The same arguments must give the same outputs."""


type Stream = tuple[int, int]  # of random numbers: a chunk's seed, and a place in the chunk


def streams_of(seed: int, count: int) -> list[Stream]:
    return [(seed, place) for place in range(count)]


class Streaming:
    """A generator that can take several chunks in one call, since each answer draws from a stream of its own."""

    chunks_at_once = 1

    def draw(self, premises: Sequence[Premises], streams: Sequence[Stream]) -> list[Output]:
        raise NotImplementedError

    def generate(self, premises: Sequence[Premises], seed: int) -> list[Output]:
        return self.draw(premises, streams_of(seed, len(premises)))


class GeneratorKind(Kind):
    tag: ClassVar[str] = ""  # before its weights' name, in the store
    is_fitted: ClassVar[bool] = False  # on the train and validation relations of SATS and the starter set
    seconds: ClassVar[float] = 0  # an analogy, beyond what its model takes
    usual_limit: ClassVar[int] = 0  # of new tokens
    model: str = about(..., "What it is")
    shards: int = about(1, "Jobs that share the analogies", ge=1, le=1024)

    @model_validator(mode="after")
    def _is_named(self) -> Self:
        if self.model.endswith(":"):
            raise ValueError(f"name a model after '{self.model}', as in {self.names[0]}")
        return self

    @property
    def limit(self) -> int:
        return getattr(self, "max_new_tokens", None) or self.usual_limit

    @property
    def answer_after(self) -> str | None:
        """The separator that ends its reasoning, if it is asked for one."""
        return None

    @property
    def examples(self) -> int:
        """How many it is shown with each analogy."""
        return 0

    @property
    def is_pinned(self) -> bool:
        """Whether its key tells which model answers. If not, its generator needs `may_resume()`."""
        return True

    @property
    def processors(self) -> int:
        return self.gpus_needed

    @property
    def ranks(self) -> int:
        """Under torchrun, if it must be started so."""
        return 0

    def load(self, place: Place) -> Generator:
        raise NotImplementedError

    def signature(self, place: Place) -> dict[str, Any]:
        return {"model": self.model}
