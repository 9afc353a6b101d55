"""Which analogies are searched, and which of the answers that are found is given."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from rapidfuzz.distance import LCSseq

from analogon.generators.guided.evidence import Question
from analogon.generators.guided.guide import Guide
from analogon.generators.guided.pieces import Lexicon, words
from analogon.generators.guided.search import Found, Search
from analogon.generators.protocol import Output, Premises
from analogon.models.language import as_text, marked_ids
from analogon.progress import progress

PROMPT = "{} => {}\n{} =>"
ROOM = 512  # tokens: the prompt may take half
SHORT = 3  # words
# These, and the weights in `choose`, were tuned on train and validation relations.
WIDTH = 4  # of the beam
SHARED = 0.4  # the share of their words that a and b must have in common
DOUBT = -4.0  # c is answered in place of a sentence with a lower log-probability


class Guided:
    """It draws nothing at random, so the seed has no effect."""

    def __init__(self, model: Any, tokenizer: Any, guide: Guide, batch_size: int | None = None) -> None:
        positions = getattr(model.config.get_text_config(), "max_position_embeddings", None)
        self._room, self._batch_size = min(positions or ROOM, ROOM), batch_size or 32
        self._lexicon = Lexicon(model, tokenizer)
        self._search = Search(model, self._lexicon, guide, WIDTH, self._room)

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
                for each, found in zip(batch, searched, strict=True):
                    outputs[each] = Output(choose(each, found), False)
                bar.update(len(batch))
        return [outputs[each] for each in premises]


def needs_model(premises: Premises) -> bool:
    """Whether b is an edit of a that c may take too. Between words or short phrases, anything is an edit."""
    a, b, c = premises
    if a in (b, c) or not all(text.strip() for text in premises):
        return False
    left, right = Counter(words(a)), Counter(words(b))
    sizes = left.total(), right.total()
    return max(sizes) <= SHORT or 2 * (left & right).total() >= SHARED * sum(sizes)


def prompt(lexicon: Lexicon, premises: Premises) -> list[int]:
    text = PROMPT.format(*(as_text(lexicon.tokenizer, premise) for premise in premises))
    return marked_ids(lexicon.tokenizer, text, special=True)


def choose(premises: Premises, found: Found) -> str:
    """A likely answer that drops as many words from c as b does from a, and moves words only if b does."""
    dropped, moved = _change(premises.a, premises.b)

    def merit(answer: str) -> float:
        drops, moves = _change(premises.c, answer)
        unlike = 1.1 * abs(np.log1p(drops) - np.log1p(dropped)) + 2.1 * (moves != moved)
        # Every word costs probability, so the search alone favours short answers.
        return found[answer] + 0.1 * len(words(answer)) - unlike

    best = max(found, key=merit, default=None)
    # A long c earns partial credit for the words that it shares with d, so a wild guess does worse.
    doubt = DOUBT if len(words(premises.c)) > SHORT else -np.inf
    return premises.c if best is None or found[best] < doubt else best


def _change(before: str, after: str) -> tuple[int, bool]:
    """How many words are dropped, and whether those that are kept change their order."""
    old, new = words(before), words(after)
    kept = (Counter(old) & Counter(new)).total()
    return len(old) - kept, LCSseq.similarity(old, new) < kept
