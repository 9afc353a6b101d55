"""NLTK's METEOR, with each word stemmed and looked up once."""

from collections.abc import Sequence
from functools import cache
from types import SimpleNamespace
from typing import Any

from nltk.stem.porter import PorterStemmer
from nltk.translate.meteor_score import meteor_score


class Meteor:
    def __init__(self, wordnet: Any, references: Sequence[Sequence[str]]) -> None:
        """`references` are the words of every reference that will be asked about."""
        self._wordnet = wordnet
        self._stemmer = SimpleNamespace(stem=cache(PorterStemmer().stem))
        self._synonyms = SimpleNamespace(synsets=cache(self._useful_synsets))
        # NLTK looks for synonyms among the stems of the reference.
        self._sought = {self._stemmer.stem(word.lower()) for words in references for word in words}

    def __call__(self, answer: Sequence[str], references: Sequence[Sequence[str]]) -> float:
        return meteor_score(references, answer, stemmer=self._stemmer, wordnet=self._synonyms)

    def _useful_synsets(self, word: str) -> list[SimpleNamespace]:
        """A word's synsets as one, with just the lemmas that some reference could match."""
        lemmas = {lemma.name(): lemma for synset in self._wordnet.synsets(word) for lemma in synset.lemmas()}
        useful = [lemma for name, lemma in lemmas.items() if name in self._sought and name != word]
        return [SimpleNamespace(lemmas=lambda: useful)] if useful else []
