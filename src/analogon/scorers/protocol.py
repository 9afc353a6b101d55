"""What a scorer is: it gives each choice (c, d) a number, given (a, b). It is not told which is right."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal, NamedTuple, Protocol, Self

from pydantic import model_validator

from analogon.errors import unknown
from analogon.kinds import Kind, Place, Source
from analogon.models.hub import REVISION, TRUSTED
from analogon.settings import about

type Pair = tuple[str, str]
type Raw = dict[str, Any]  # what a model gave for one question, as plain values. It is stored


class Asked(NamedTuple):
    a: str
    b: str
    choices: tuple[Pair, ...]  # distinct and sorted, so that their order tells nothing


class Scorer(Protocol):
    def score(self, questions: Sequence[Asked], seed: int) -> list[Raw]:
        """One for each question, in order. The same arguments must give the same results."""


class ScorerKind(Kind):
    offers: ClassVar[str] = ""  # its method
    lowest_wins: ClassVar[bool] = False
    is_seeded: ClassVar[bool] = False
    model: str = about(..., "What it is")
    method: str | None = about(
        None,
        "perplexity; relation, which compares pairs by their hidden states; or options, where the model is shown "
        "the choices. By default options for a server",
    )

    @model_validator(mode="after")
    def _has_method(self) -> Self:
        if self.method not in (None, self.offers):
            kinds = [ScorerKind]
            for kind in kinds:
                kinds += kind.__subclasses__()
            if self.method not in (known := sorted({kind.offers for kind in kinds} - {""})):
                raise ValueError(str(unknown("method", self.method or "", known)))
            raise ValueError(f"'{self.model}' cannot be scored by {self.method}. Remove 'method'")
        return self

    @property
    def is_pinned(self) -> bool:
        """Whether its key tells which model answers. If not, its scorer needs `may_resume()`."""
        return True

    @property
    def processors(self) -> int:
        return self.gpus_needed

    def tokens(self, choices: float, length: float) -> float:
        """A guess at those that its model reads for a question, given the tokens of one analogy."""
        return choices * length

    def load(self, place: Place) -> Scorer:
        raise NotImplementedError

    def signature(self, place: Place) -> dict[str, Any]:
        raise NotImplementedError

    @classmethod
    def scores(cls, questions: Sequence[Asked], raws: Sequence[Raw]) -> list[list[float]]:
        """Of each choice. It runs no model, and notes what a reader must know."""
        return [raw["scores"] for raw in raws]


class Loaded(ScorerKind):
    """A model on this machine."""

    gpus_needed = 1
    revision: str | None = about(None, REVISION)
    trusted: bool = about(False, TRUSTED)
    precision: Literal["float32", "bfloat16", "float16", "4bit"] | None = about(
        None, "By default float32, or for options bfloat16 with device cuda"
    )

    @property
    def source(self) -> Source | None:
        return Source(self.model, self.revision, self.trusted)
