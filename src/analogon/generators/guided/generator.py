"""Which analogies are searched, and in what batches."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from analogon.generators.guided.choosing import choose
from analogon.generators.guided.evidence import SHORT, Question
from analogon.generators.guided.guide import Guide
from analogon.generators.guided.pieces import Lexicon, prompt, words
from analogon.generators.guided.search import Search
from analogon.generators.protocol import Output, Premises
from analogon.progress import progress

ROOM = 512  # tokens: the prompt may take half
# These were tuned on train and validation relations.
WIDTH = 4  # of the beam
SHARED = 0.4  # the share of their words that a and b must have in common


class Guided:
    """It draws nothing at random, so the seed has no effect."""

    def __init__(self, model: Any, tokenizer: Any, guide: Guide, batch_size: int | None = None) -> None:
        positions = getattr(model.config.get_text_config(), "max_position_embeddings", None)
        self._room, self._lexicon = min(positions or ROOM, ROOM), Lexicon(model, tokenizer)
        self._search = Search(model, self._lexicon, guide, WIDTH, self._room)
        self._batch_size = batch_size or self._search.stepper.batch_size

    def generate(self, premises: Sequence[Premises], seed: int) -> list[Output]:
        outputs = {each: Output(each.b if each.a == each.c else each.c, False) for each in premises}
        prompts = {}
        for each in filter(needs_model, list(outputs)):
            tokens = prompt(self._lexicon, each)
            # Words count too, since a tokenizer may read any number of unknown ones as one token.
            if 2 * max(len(tokens), len(words(" ".join(each)))) > self._room:
                outputs[each] = Output(each.c, True)
            else:
                prompts[each] = tokens
        waiting = sorted(prompts, key=lambda each: len(prompts[each]))
        with progress("Searching", len(waiting), "answer") as bar:
            for first in range(0, len(waiting), self._batch_size):
                batch = waiting[first : first + self._batch_size]
                questions = [Question(each, self._lexicon) for each in batch]
                searched = self._search(questions, [prompts[each] for each in batch])
                answers = choose(self._search, batch, searched)
                outputs |= {each: Output(text, False) for each, text in zip(batch, answers, strict=True)}
                bar.update(len(batch))
        return [outputs[each] for each in premises]


def needs_model(premises: Premises, shared: float = SHARED) -> bool:
    """Whether b is an edit of a that c may take too. Between words or short phrases, anything is an edit."""
    a, b, c = premises
    if a in (b, c) or not all(text.strip() for text in premises):
        return False
    left, right = Counter(words(a)), Counter(words(b))
    sizes = left.total(), right.total()
    return max(sizes) <= SHORT or 2 * (left & right).total() >= shared * sum(sizes)
