"""What the loop needs to know of a task, and the order in which it meets the examples."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn

from analogon.data.analogies import AnalogySet

type Examples = NDArray[np.integer]  # along the first axis: analogies as four texts, or sentences by number


class Task(ABC):
    """A model, its examples, and how it is scored on them."""

    model: nn.Module
    width: int
    train: Examples
    validation: Examples
    criterion = "loss"  # the score that chooses the checkpoint: the lowest loss, or else the highest
    small_batches = False  # whether a batch has far fewer rows than the model is wide

    @abstractmethod
    def loss(self, examples: Examples) -> Tensor:
        """The sum over the examples' targets."""

    @abstractmethod
    def save(self, folder: Path) -> None: ...

    def targets(self, examples: Examples) -> int:
        """How many terms `loss` sums."""
        return len(examples)

    def tokens(self, examples: Examples) -> NDArray[np.integer]:
        """What each example takes of `batch_tokens`."""
        return np.ones(len(examples), dtype=np.int64)

    def tally(self, examples: Examples) -> dict[str, float]:
        """Sums over validation examples, which add up across parts and processes."""
        return {"loss": self.loss(examples).item()}

    def scores(self, sums: Mapping[str, float]) -> dict[str, float]:
        means = {name: value / len(self.validation) for name, value in sums.items()}
        return means | {"loss": sums["loss"] / self.targets(self.validation)}


@dataclass(frozen=True)
class Schedule:
    learning_rate: float
    batch_size: int
    epochs: int
    steps: int | None
    validate_every: int
    seed: int
    precision: str = "float32"
    batch_tokens: int = 16_384
    checkpoint_minutes: float = 10

    def length(self, examples: int) -> int:
        whole = self.epochs * self._batches(examples)
        return min(whole, self.steps or whole)

    def batch(self, examples: Examples, step: int) -> Examples:
        """The examples of the `step`th update, counted from 1. An epoch's last batch may be short."""
        epoch, number = divmod(step - 1, self._batches(len(examples)))
        order = _shuffle(len(examples), self.seed, epoch)
        return examples[order[number * self.batch_size : (number + 1) * self.batch_size]]

    def _batches(self, examples: int) -> int:
        return -(-examples // self.batch_size)


def split_analogies(analogies: AnalogySet, split: str, sample: int | None = None) -> Examples:
    """(analogies, 4): the texts of one split's analogies, or of a fixed random sample of them."""
    return subset(np.concatenate([r.quadruples for r in analogies.select(split).relations]), sample)


def subset(examples: Examples, sample: int | None) -> Examples:
    """At most `sample` examples, in their order. Every seed gets the same ones."""
    return examples[np.sort(np.random.default_rng(0).permutation(len(examples))[:sample])]


def parts(task: Task, examples: Examples, batch_tokens: int) -> Iterator[Examples]:
    """Runs of examples within `batch_tokens` each, but for an example that exceeds it alone."""
    start, filled = 0, 0
    for number, tokens in enumerate(task.tokens(examples).tolist()):
        if filled and filled + tokens > batch_tokens:
            yield examples[start:number]
            start, filled = number, 0
        filled += tokens
    if filled:
        yield examples[start:]


@lru_cache(maxsize=1)
def _shuffle(count: int, seed: int, epoch: int) -> NDArray[np.int64]:
    return np.random.default_rng([seed, epoch]).permutation(count)
