"""How each reference, and any answer to it, is split. The set decides, so that all systems are split alike."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

lazy import regex

from analogon.data.analogies import AnalogySet
from analogon.data.words import has_unspaced, is_unspaced, is_word, nfc


@dataclass(frozen=True)
class Splitting:
    references: frozenset[str]  # in NFC
    cut: frozenset[str]  # those whose words a dictionary must find
    tokenizer: str  # sacrebleu's for those; the others get 13a

    @classmethod
    def of(cls, relations: Iterable[Iterable[str]]) -> Splitting:
        """From each relation's references. A relation of single words keeps them whole."""
        cut: set[str] = set()
        every: set[str] = set()
        for references in relations:
            texts = set(map(nfc, set(references)))
            every |= texts
            if (unspaced := set(filter(is_unspaced, texts))) and 2 * sum(map(is_word, texts)) <= len(texts):
                cut |= unspaced
        # `zh` parts Chinese characters alone: it would leave kana or Thai in one piece.
        tokenizer = "char" if any(has_unspaced(regex.sub(r"\p{Han}", "", text)) for text in cut) else "zh"
        return cls(frozenset(every), frozenset(cut), tokenizer)

    @classmethod
    def of_set(cls, analogies: AnalogySet) -> Splitting:
        texts = analogies.texts
        return cls.of([texts[text] for each in r.accepted for text in each] for r in analogies.relations)

    @property
    def signature(self) -> str:
        """Every tokenizer in use."""
        groups = {"13a": self.references - self.cut, self.tokenizer: self.cut}
        return "+".join(name for name, texts in groups.items() if texts)

    def cuts(self, references: Sequence[str]) -> bool:
        return not self.cut.isdisjoint(references)
