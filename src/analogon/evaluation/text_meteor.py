"""METEOR (Banerjee and Lavie 2005) as NLTK computes it, with each word stemmed and looked up once."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from nltk.stem.porter import PorterStemmer

ALPHA, BETA, GAMMA = 0.9, 3.0, 0.5


class Meteor:
    def __init__(self, wordnet: Any) -> None:
        self._wordnet = wordnet
        self._stem = cache(PorterStemmer().stem)
        self._synonyms = cache(self._look_up)
        self._reference = cache(self._prepare)

    def __call__(self, answer: Sequence[str], reference: tuple[str, ...]) -> float:
        """The score of one text's words against another's."""
        matches = self._align(answer, reference)
        if not matches:
            return 0.0
        precision, recall = len(matches) / len(answer), len(matches) / len(reference)
        mean = precision * recall / (ALPHA * precision + (1 - ALPHA) * recall)
        chunks = sum([matches.get(i + 1) != j + 1 for i, j in matches.items()])
        return (1 - GAMMA * (chunks / len(matches)) ** BETA) * mean

    def _align(self, answer: Sequence[str], reference: tuple[str, ...]) -> dict[int, int]:
        """Words, then stems, then synonyms, each from the end. Places are counted from the end too."""
        all_words, all_stems, known_words, known_stems = self._reference(reference)
        words: list[str | None] = list(all_words)
        stems: list[str | None] = list(all_stems)
        matches, unmatched = {}, []
        for i, word in enumerate(map(str.lower, reversed(answer))):
            if word in known_words and word in words:
                matches[i] = j = words.index(word)
                words[j] = stems[j] = None
            else:
                unmatched.append((i, self._stem(word)))
        for i, stem in unmatched:
            if stem in known_stems and stem in stems:
                matches[i] = j = stems.index(stem)
                stems[j] = None
        for i, stem in unmatched:
            if (alike := self._synonyms(stem) & known_stems) and i not in matches:
                places = [stems.index(synonym) for synonym in alike if synonym in stems]
                if places:
                    matches[i] = j = min(places)
                    stems[j] = None
        return matches

    def _prepare(self, reference: tuple[str, ...]) -> tuple[list[str], list[str], set[str], set[str]]:
        words = [word.lower() for word in reversed(reference)]
        stems = list(map(self._stem, words))
        return words, stems, set(words), set(stems)

    def _look_up(self, stem: str) -> set[str]:
        """NLTK looks up the stem, not the word."""
        return {
            name for synset in self._wordnet.synsets(stem) for name in synset.lemma_names() if "_" not in name
        }
