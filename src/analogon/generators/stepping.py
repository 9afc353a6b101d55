"""What the decoder asks of a model: start a cohort of requests, advance it a token, drop rows from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from torch import Tensor


@dataclass(frozen=True, eq=False)
class Request:
    """One text to write. An encoder-decoder takes `tokens` or `states`, and a causal model `tokens`."""

    tokens: Sequence[int] = ()  # the encoder's input, or a causal model's prompt
    states: Tensor | None = None  # (length, width) encoder output; requests may share one tensor
    prefix: Sequence[int] = ()  # given to the decoder after its start token, and not returned

    def __len__(self) -> int:
        return len(self.tokens if self.states is None else self.states)


class Cohort(Protocol):
    """Requests that began together, and are fed a token each at every step."""

    def keep(self, rows: list[int]) -> None:
        """Go on with these rows, in this order."""


class Stepper(Protocol):
    batch_size: int  # the default
    cohorts: int  # into how many a full batch is cut
    is_ragged: bool  # whether `start` reads each causal prompt up to its last token, whatever `read` is

    @property
    def bytes_a_token(self) -> int | None:
        """Of a row's cache. None where that does not bound what a batch needs."""

    def encode(self, inputs: Sequence[Sequence[int]]) -> list[Tensor]:
        """The (length, width) encoder states of each input."""

    def share(self, tokens: Sequence[int]) -> None:
        """Read once the tokens with which all prompts of the coming cohorts begin."""

    def start(self, requests: Sequence[Request], read: int) -> Cohort:
        """A cohort that has read its encoder inputs, or the first `read` tokens of its causal prompts."""

    def step(self, cohorts: Sequence[Any], tokens: list[int], wanted: list[int]) -> Tensor:
        """Give each row of each cohort a token. The (wanted, vocabulary) logits of the rows in `wanted`."""


def source_states(stepper: Stepper, requests: Sequence[Request]) -> list[Tensor]:
    """The encoder states of each request: its own, or those of its tokens, each distinct input read once."""
    inputs = list(dict.fromkeys(tuple(r.tokens) for r in requests if r.states is None))
    encoded = dict(zip(inputs, stepper.encode(inputs), strict=True)) if inputs else {}
    return [encoded[tuple(r.tokens)] if r.states is None else r.states for r in requests]
