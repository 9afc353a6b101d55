"""What a generator is: it writes d, given a, b and c."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

OUTPUTS = "outputs.parquet"  # the file in which a job keeps what was written


class Premises(NamedTuple):
    a: str
    b: str
    c: str


@dataclass(frozen=True)
class Output:
    """What a generator wrote, before any answer is taken out of it."""

    text: str
    truncated: bool | None = None  # whether it stopped at the length limit; None where that is not known


class Generator(Protocol):
    """One method is required. Two members are used where they exist:

    - `signature: dict[str, str]`, whatever a reader needs to tell whether two runs compare;
    - `round_trip(texts) -> list[str]`, each text after its tokenizer, which gives the ceiling on exact match.
    """

    def generate(self, premises: Sequence[Premises], seed: int) -> Sequence[str | Output]:
        """One output for each of `premises`, in order. The same arguments must give the same outputs."""
