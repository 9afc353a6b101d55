"""Which of the answers that are found is given. A close call is settled by reading the analogy backwards."""

from collections import Counter
from collections.abc import Sequence
from itertools import batched
from typing import Any

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from analogon.generators.guided.evidence import fetched
from analogon.generators.guided.pieces import pieces, prompt, words
from analogon.generators.guided.search import Found, Search, decoder_start
from analogon.generators.protocol import Premises
from analogon.models.placement import any_shape

# These, and the weights in `shortlist`, were tuned on train and validation relations.
RIVALS = 3
CLOSE = 1.5  # in merit
BACKWARDS = 1.5  # the weight of the log-probability of b, after c, the answer and a
ROWS = 8  # that are read at once: each holds logits for all its tokens


def choose(search: Search, asked: Sequence[Premises], found: Sequence[Found]) -> list[str]:
    """An answer to each, or c where none was found."""
    merits, close = [shortlist(*each) for each in zip(asked, found, strict=True)], []
    for (a, b, c), rivals in zip(asked, merits, strict=True):
        text = [token for piece in pieces(b) for token in search.lexicon.tokens(piece)]
        turned = {answer: prompt(search.lexicon, Premises(c, answer, a)) for answer in rivals}
        if len(rivals) > 1 and max(map(len, turned.values())) + len(text) <= search.room:
            close += [(rivals, answer, (tokens, text)) for answer, tokens in turned.items()]
    for some in batched(close, ROWS, strict=False):
        scores = likelihoods(search.model, [reading for *_, reading in some])
        for (rivals, answer, _), score in zip(some, scores, strict=True):
            rivals[answer] += BACKWARDS * score
    return [max(own, key=own.__getitem__, default=each.c) for each, own in zip(asked, merits, strict=True)]


def shortlist(premises: Premises, found: Found) -> dict[str, float]:
    """The best answers and their merits: they are likely, and drop as many words from c as b does from a."""
    merits = {}
    for answer, likelihood in found.items():
        unlike = abs(np.log1p(_dropped(premises.c, answer)) - np.log1p(_dropped(premises.a, premises.b)))
        # Every word costs probability, so the likelihoods alone favour short answers.
        merits[answer] = likelihood.guide + 0.5 * likelihood.model + 0.2 * len(words(answer)) - unlike
    best = sorted(merits, key=merits.__getitem__, reverse=True)[:RIVALS]
    return {answer: merits[answer] for answer in best if merits[answer] > merits[best[0]] - CLOSE}


@torch.inference_mode()
@any_shape()
def likelihoods(model: Any, readings: Sequence[tuple[list[int], list[int]]]) -> list[float]:
    """The model's log-probability of each text after its prompt, given the tokens of both."""

    def padded(rows: list[list[int]]) -> torch.Tensor:
        return pad_sequence(list(map(torch.tensor, rows)), batch_first=True).to(model.device)

    prompts, texts = map(list, zip(*readings, strict=True))
    paired = model.config.is_encoder_decoder
    leads = [decoder_start(model)] * len(prompts) if paired else prompts
    rows = [lead + text for lead, text in zip(leads, texts, strict=True)]
    given = prompts if paired else rows
    inputs = {"input_ids": padded(given), "attention_mask": padded([[1] * len(row) for row in given])}
    logits = model(**inputs, **{"decoder_input_ids": padded(rows)} if paired else {}, use_cache=False).logits
    own = torch.cat([logits[n, len(leads[n]) - 1 : len(row) - 1] for n, row in enumerate(rows)])
    scores = own.float().log_softmax(-1)[range(len(own)), [token for text in texts for token in text]]
    totals = [part.sum() for part in fetched(scores).split(list(map(len, texts)))]
    return torch.stack(totals).tolist()


def _dropped(before: str, after: str) -> int:
    return (Counter(words(before)) - Counter(words(after))).total()
