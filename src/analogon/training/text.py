"""The three tasks that fine-tune T5. Each one's loss is the mean over the tokens that it is to write."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from analogon.data.analogies import AnalogySet
from analogon.errors import AnalogonError
from analogon.evaluation.text.measures import mean_meteor
from analogon.generators.decoding import Decoder, Request, Sampling
from analogon.models.bottleneck import Bottleneck
from analogon.models.language import decode_tokens
from analogon.models.trained_solver import save_solver
from analogon.models.trained_t5 import answer_loss, encode, separated, tokenize
from analogon.training.sentences import Sentences
from analogon.training.task import Examples, Task, split_analogies, subset

MAX_TOKENS = 512  # of one text of an analogy; retrieval's encoder reads no further


class _T5Task(Task):
    def __init__(self, t5: Any, tokenizer: Any) -> None:
        self.t5, self.tokenizer, self.width = t5, tokenizer, t5.config.d_model

    def save(self, folder: Path) -> None:
        self.t5.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)


class AutoencoderTask(_T5Task):
    """The warm-up: write a sentence from its own pooled vector."""

    model: Bottleneck

    def __init__(self, t5: Any, tokenizer: Any, sentences: Sentences, held_out: int) -> None:
        super().__init__(t5, tokenizer)
        self.model, self.sentences = Bottleneck(t5), sentences
        numbers = np.arange(len(sentences.lengths))
        if len(numbers) <= held_out:
            raise AnalogonError(
                f"The warm-up holds out {held_out:,} sentences, but its corpora have only {len(numbers):,}. "
                "Add text, or lower its 'validation_sample'."
            )
        self.validation = subset(numbers, held_out)
        self.train = np.delete(numbers, self.validation)

    def loss(self, examples: Examples) -> Tensor:
        sentences = self.sentences.take(examples)
        return self.model.loss(self.model.pool(sentences), sentences)

    def targets(self, examples: Examples) -> int:
        return int(self.sentences.lengths[examples].sum())

    def tokens(self, examples: Examples) -> NDArray[np.integer]:
        return 2 * self.sentences.lengths[examples]


class _AnalogyTask(_T5Task):
    """Write d, given a, b and c."""

    def __init__(self, t5: Any, tokenizer: Any, analogies: AnalogySet, validation_sample: int | None) -> None:
        super().__init__(t5, tokenizer)
        train = split_analogies(analogies, "train")
        both = np.concatenate([train, split_analogies(analogies, "validation", validation_sample)])
        used, numbers = np.unique(both, return_inverse=True)
        self.train, self.validation = np.split(numbers.reshape(-1, 4), [len(train)])
        self.texts = [analogies.texts[text] for text in used]
        self.rows = tokenize(tokenizer, self.texts)
        self.lengths = np.array([len(row) for row in self.rows])
        if self.lengths.max() > MAX_TOKENS:
            raise AnalogonError(
                f"The text that begins {self.texts[self.lengths.argmax()][:60]!r} has {self.lengths.max():,} "
                f"tokens, and training takes at most {MAX_TOKENS}. Shorten or remove it."
            )

    def targets(self, examples: Examples) -> int:
        return int(self.lengths[examples[:, 3]].sum())

    def tokens(self, examples: Examples) -> NDArray[np.integer]:
        return self.lengths[examples].sum(axis=1)

    def _take(self, texts: Examples) -> Sequence[list[int]]:
        return [self.rows[text] for text in texts]


class Seq2SeqTask(_AnalogyTask):
    """The encoder reads a and b. The decoder is given c, which the loss leaves out, and writes d."""

    def __init__(self, t5: Any, tokenizer: Any, analogies: AnalogySet, sample: int | None = None) -> None:
        super().__init__(t5, tokenizer, analogies, sample)
        self.model = t5

    def loss(self, examples: Examples) -> Tensor:
        a, b, c, d = map(self._take, examples.T)
        pairs = [separated(self.tokenizer, first) + second for first, second in zip(a, b, strict=True)]
        return answer_loss(self.t5, encode(self.t5, pairs), [separated(self.tokenizer, row) for row in c], d)


class EndToEndTask(_AnalogyTask):
    """The decoder writes d from the solver's prediction alone."""

    model: Bottleneck
    criterion = "meteor"

    def __init__(
        self,
        t5: Any,
        tokenizer: Any,
        solver: nn.Module,
        analogies: AnalogySet,
        max_new_tokens: int,
        validation_sample: int | None = None,
    ) -> None:
        super().__init__(t5, tokenizer, analogies, validation_sample)
        self.model, self.solver, self.max_new_tokens = Bottleneck(t5, solver), solver, max_new_tokens

    def loss(self, examples: Examples) -> Tensor:
        return self.model.loss(self._predict(examples), self._take(examples[:, 3]))

    def tally(self, examples: Examples) -> dict[str, float]:
        predicted = self._predict(examples)
        loss = self.model.loss(predicted, self._take(examples[:, 3])).item()
        if not np.isfinite(loss):
            return {"loss": loss}
        requests = [Request(states=vector[None]) for vector in predicted]
        # Greedy, so that luck has no part in the choice of checkpoint.
        with torch.autocast(predicted.device.type, enabled=False):
            written = Decoder(self.t5).decode(requests, Sampling(greedy=True), self.max_new_tokens)
        answers = [decode_tokens(self.tokenizer, each.tokens) for each in written]
        meteor = mean_meteor(answers, [self.texts[text] for text in examples[:, 3]])
        return {"loss": loss, "meteor": meteor * len(examples)}

    def save(self, folder: Path) -> None:
        super().save(folder)
        save_solver(self.solver, folder)

    def _predict(self, examples: Examples) -> Tensor:
        used, premises = np.unique(examples[:, :3], return_inverse=True)
        return self.model.solve(self.model.pool(self._take(used)), torch.from_numpy(premises).view(-1, 3))
