"""NLTK's and sacrebleu's words of a text, found a piece at a time.

Their rules look no further than the spaces around a piece, and the two ends of the text. Pieces recur where
whole answers do not, so each goes through the library once. The `cut_` kinds are for scripts without spaces.
"""

from collections.abc import Callable
from functools import cache
from itertools import chain

import regex
from nltk.tokenize import NLTKWordTokenizer
from sacrebleu.metrics import BLEU

from analogon.data.words import dictionary_words

type Words = Callable[[str], tuple[str, ...]]

_TOKEN = regex.compile(r"\p{P}|[^\p{P} ]+")


def nltk_words() -> Words:
    tokenize = NLTKWordTokenizer().tokenize
    # "x" stands for the rest of the text.
    first = cache(lambda piece: tokenize(f"{piece} x")[:-1])
    middle = cache(lambda piece: tokenize(f"x {piece} x")[1:-1])
    last = cache(lambda pieces: tokenize(f"x {pieces}")[1:])

    @cache
    def words(text: str) -> tuple[str, ...]:
        pieces = text.split(" ")
        # A final full stop may be followed by quotes and brackets, so the end begins at the last real word.
        end = len(pieces) - 1
        while end and not any(map(str.isalnum, pieces[end])):
            end -= 1
        if not end:
            return tuple(tokenize(text))
        return tuple(chain(first(pieces[0]), *map(middle, pieces[1:end]), last(" ".join(pieces[end:]))))

    return words


def bleu_words(tokenizer: str = "13a") -> Words:
    tokenize = BLEU(tokenize=tokenizer).tokenizer
    if tokenizer != "13a":
        return cache(lambda text: tuple(tokenize(text.rstrip()).split()))
    piece = cache(lambda text: tokenize(text).split())
    return cache(lambda text: tuple(chain.from_iterable(map(piece, text.rstrip().split(" ")))))


def cut_words(text: str) -> tuple[str, ...]:
    """What jiwer would find, had the script spaces. Khmer, Burmese and Lao may have them with no width."""
    return tuple(dictionary_words(text.replace("\u200b", " ")))


def cut_tokens(text: str) -> tuple[str, ...]:
    """The same with punctuation apart, as NLTK has it."""
    return tuple(_TOKEN.findall(" ".join(cut_words(text))))
