"""A set whose candidates are its own texts and those of a file."""

import re
from dataclasses import replace
from pathlib import Path

from analogon.digests import Local, fingerprint
from analogon.errors import AnalogonError, listed, unknown
from analogon.evaluation.retrieval.space import folds_apart
from analogon.stages.data import Data
from analogon.store.stage import Facts, Job
lazy from analogon.data.text import read_lines

_WITH_NUMBERS = re.compile(r"[^\s,;]+([\s,;]+[-+]?[\d.]+(e[-+]?\d+)?)+")


class WithVocabulary(Data):
    """The set's own texts come first, and keep their numbers."""

    vocabulary: Local

    @classmethod
    def around(cls, data: Data, file: str) -> WithVocabulary:
        if not Path(file).expanduser().is_file():
            raise AnalogonError(
                f"{unknown('vocabulary', file, ('own', 'set'))} Or give a file of one word a line."
            )
        return cls(data.title, data.digest, data.file, data.columns, Local.of(file))

    def build(self, job: Job) -> Facts:
        analogies, lines = self.read(), read_lines(self.vocabulary.path)
        if 2 * len(numbered := list(filter(_WITH_NUMBERS.fullmatch, lines[:100]))) > len(lines[:100]):
            raise AnalogonError(
                f"{self.vocabulary.path} has numbers after its words, as in {listed(numbered[-1:])}. A vocabulary "
                "has one word a line: keep just the first column."
            )
        facts = self.save(replace(analogies, texts=tuple(dict.fromkeys([*analogies.texts, *lines]))), job)
        facts["signature"]["vocabulary"] = f"file@{fingerprint(sorted(set(lines)))[:8]}"
        # Else an uncased model would tie each answer with its variants in case.
        return facts | {
            "own": len(analogies.texts),
            "case": "fold" if folds_apart(analogies.texts) else "exact",
        }
