"""Near misses of a set's texts: two words swapped, one deleted, or one replaced (SATS, section 3.2)."""

import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from math import isqrt

import numpy as np
lazy import regex
lazy from scipy.sparse import csr_array

from analogon.data.words import dictionary_words, has_unspaced, is_unspaced, spelling_key

NEIGHBOURS = 20
LONGEST_NEIGHBOUR = 24  # characters


@dataclass(frozen=True)
class Distractor:
    text: str
    source: int  # the text that it was made from
    kind: str


def make_distractors(
    texts: Sequence[str], neighbours: Mapping[str, Sequence[str]], seed: int = 0, per_kind: int = 5
) -> list[Distractor]:
    """Up to `per_kind` of each kind for each text, without repeats, empty strings or real texts in any spelling."""
    real, seen = {"", *map(spelling_key, texts)}, set()
    made = []
    for source, text in enumerate(texts):
        before = _words(text)
        gaps = _gaps(text, before)
        for kind, words in _edits(before, neighbours, random.Random(f"{seed}:{text}"), per_kind):
            edited = " ".join("".join(map(str.__add__, words, gaps, strict=True)).split())
            if edited not in seen and spelling_key(edited) not in real:
                seen.add(edited)
                made.append(Distractor(edited, source, kind))
    return made


def _words(text: str) -> list[str]:
    return dictionary_words(text) if is_unspaced(text) else text.split()


def _gaps(text: str, words: list[str]) -> list[str]:
    """What follows each word: a space or nothing. An edit leaves these where they are."""
    ends = set(accumulate(map(len, text.split())))
    return [" " if end in ends else "" for end in accumulate(map(len, words))]


def _edits(
    words: list[str], neighbours: Mapping[str, Sequence[str]], rng: random.Random, count: int
) -> Iterable[tuple[str, list[str]]]:
    def some(population: Sequence[int]) -> list[int]:
        return rng.sample(population, min(count, len(population)))

    for number in some(range(len(words) * (len(words) - 1) // 2)):
        j = (1 + isqrt(1 + 8 * number)) // 2  # the number-th pair i < j
        i = number - j * (j - 1) // 2
        yield "swap", [*words[:i], words[j], *words[i + 1 : j], words[i], *words[j + 1 :]]
    for i in some(range(len(words))):
        yield "delete", [*words[:i], "", *words[i + 1 :]]
    for i in some([i for i, word in enumerate(words) if neighbours.get(word)]):
        yield "replace", [*words[:i], rng.choice(neighbours[words[i]]), *words[i + 1 :]]


def words_of(texts: Iterable[str]) -> list[str]:
    return sorted({word for text in texts for word in _words(text)})


def spelling_neighbours(words: Sequence[str]) -> dict[str, list[str]]:
    """Each word's nearest among `words` by shared character n-grams, which is what fastText builds on.

    It needs no model, and works in any script. A word's own variants in case or punctuation are left out:
    many encoders read them as the same word, and the result would be no distractor.
    """
    # A script's own marks, such as the vowels of Hindi and Thai, tell its words apart, unless it is just quoted.
    quoted = 2 * sum(map(str.isascii, words)) > len(words)
    letters = regex.compile(r"[\p{L}\p{N}]" if quoted else r"(?V1)[\p{L}\p{N}[\p{M}--\p{Inherited}]]").findall
    bare = ["".join(letters(word.casefold())) or word for word in words]
    forms, form_of = np.unique(bare, return_inverse=True)
    spelling: dict[int, str] = {}
    for word, form in sorted(zip(words, form_of.tolist(), strict=True), key=lambda item: len(item[0])):
        if len(word) <= LONGEST_NEIGHBOUR:
            spelling.setdefault(form, word)

    numbers: dict[str, int] = {}
    grams = [{numbers.setdefault(gram, len(numbers)) for gram in _grams(f"<{form}>")} for form in forms]
    sizes = np.array([len(each) for each in grams])
    columns = np.fromiter((gram for each in grams for gram in each), dtype=np.int32)
    counts = csr_array((np.ones(len(columns), np.float32), columns, np.append(0, sizes.cumsum())))
    usable = np.array([form in spelling for form in range(len(forms))])

    nearest = []
    for start in range(0, len(forms), 512):
        shared = (counts[start : start + 512] @ counts.T).tocsr()
        for row in range(shared.shape[0]):
            within = slice(shared.indptr[row], shared.indptr[row + 1])
            others = shared.indices[within]
            # Whole counts, squared over whole sizes: equal cosines are equal numbers on every machine.
            closeness = shared.data[within].astype(np.float64) ** 2 / sizes[others]
            keep = usable[others] & (others != start + row)
            if keep.sum() > NEIGHBOURS:
                keep &= closeness >= np.partition(closeness[keep], -NEIGHBOURS)[-NEIGHBOURS]
            others, closeness = others[keep], closeness[keep]
            ranked = others[np.lexsort((others, -closeness))[:NEIGHBOURS]]
            nearest.append([spelling[form] for form in ranked.tolist()])
    # Words of one or two characters seldom share any. Unicode's order keeps a script, and a radical, together.
    if 2 * sum(map(has_unspaced, words)) > len(words):
        for form in [form for form, found in enumerate(nearest) if not found]:
            around = range(form - NEIGHBOURS // 2, form + NEIGHBOURS // 2 + 1)
            nearest[form] = [spelling[other] for other in around if other != form and other in spelling]
    return {word: nearest[form] for word, form in zip(words, form_of, strict=True)}


def _grams(marked: str) -> list[str]:
    return [marked[i : i + n] for n in (2, 3, 4) for i in range(len(marked) - n + 1)]
