"""Texts as pieces (words, clitics and marks, each with the space before it), and what a model knows of one."""

import re
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from analogon.generators.protocol import Premises
from analogon.models.language import as_text, decode_tokens, marked_ids, text_ids

type Floats = NDArray[np.float32]

PROMPT = "{} => {}\n{} =>"
_PIECE = re.compile(r"\s*(?:['’]?\w+|\S)")
_REMEMBERED = 20_000
_SAMPLED = 16_000


def pieces(text: str) -> list[str]:
    """Joined, they give the text back, after one space."""
    return _PIECE.findall(" " + text.strip())


def word(piece: str) -> str:
    """What two pieces have in common when they count as the same."""
    return piece.strip().lower()


def words(text: str) -> list[str]:
    return list(map(word, pieces(text)))


class Lexicon:
    """Goes between pieces and one model's tokens, and compares pieces by the model's input embeddings."""

    def __init__(self, model: Any, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        self._embeddings = (
            model.get_input_embeddings().weight.detach().cpu()
        )  # else each new piece waits for the GPU
        # Raw embeddings make all frequent words alike. Whitened, they compare across models too.
        some = self._embeddings[:: max(1, len(self._embeddings) // _SAMPLED)].float()
        variances, axes = torch.linalg.eigh(some.T.cov())
        self._centre, self._whitening = some.mean(0), axes / (variances + variances.mean() / 10).sqrt()
        self.tokens = lru_cache(_REMEMBERED)(self._tokens)
        self.piece = lru_cache(_REMEMBERED)(self._piece)
        self.vector = lru_cache(_REMEMBERED)(self._vector)
        # Many tokenizers begin every text with a space, so a piece is read and written after this letter.
        self._lead = text_ids(tokenizer, "a")
        ends = {*np.atleast_1d(model.generation_config.eos_token_id).tolist(), *self._after_lead("\n")[-1:]}
        self.ends = sorted(token for token in ends if token is not None and self.piece(token) is None)

    def _after_lead(self, text: str) -> list[int]:
        tokens = text_ids(self.tokenizer, "a" + text)
        if tokens[: len(self._lead)] == self._lead:
            return tokens[len(self._lead) :]
        return text_ids(self.tokenizer, text)

    def _tokens(self, piece: str) -> list[int]:
        """A tokenizer may drop a character. The model then reads a full stop in its place."""
        return self._after_lead(piece) or self._after_lead(".")

    def _piece(self, token: int) -> str | None:
        """None for a control token, white space, part of a character, or several pieces in one token."""
        lead = decode_tokens(self.tokenizer, self._lead)
        text = decode_tokens(self.tokenizer, [*self._lead, token])[len(lead) :]
        return text if _PIECE.fullmatch(text) and text.isprintable() and "\ufffd" not in text else None

    def _vector(self, piece: str) -> Floats:
        """Of unit length. Case is set aside, unless lower case breaks the word up, as it does a name."""
        tokens = min(self.tokens(piece.lower()), self.tokens(piece), key=len)
        vector = ((self._embeddings[tokens].float().mean(0) - self._centre) @ self._whitening).numpy()
        return vector / max(np.linalg.norm(vector), 1e-9)


def prompt(lexicon: Lexicon, premises: Premises) -> list[int]:
    text = PROMPT.format(*(as_text(lexicon.tokenizer, premise) for premise in premises))
    return marked_ids(lexicon.tokenizer, text, special=True)
