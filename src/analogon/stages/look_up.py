"""Looking a set's texts, or its distractors, up in a table of word vectors."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from analogon.data.analogies import AnalogySet
from analogon.digests import fingerprint
from analogon.encoders.word_vectors import WordTable
from analogon.errors import AnalogonError, listed
from analogon.evaluation.retrieval.space import folds_apart
from analogon.notes import note
from analogon.stages.data import Data
from analogon.stages.embed import Embedding, texts_of
from analogon.stages.vectors import Vectors
from analogon.store.stage import Facts, Job, Model
lazy from analogon.encoders import fasttext_model
lazy from analogon.encoders.static import WordVectors

MAX_VOCAB = 300_000


class LookUp(Embedding):
    model: Model[WordTable]
    case: str | None
    max_vocab: int | None
    vocabulary: str | None  # own, set, or file where the set's texts hold a file's; None for distractors

    @cached_property
    def vectors(self) -> Vectors:
        return Vectors(self.model)

    def keyed(self) -> dict[str, Any]:
        return super().keyed() | {"vectors": self.vectors} | self.model.kind.values("pooling", "subwords")

    def build(self, job: Job) -> Facts:
        texts, table = texts_of(job[self.texts]), self.vectors.load(job)
        facts: Facts = {"texts": len(texts), "width": table.matrix.shape[1]}
        facts["signature"] = {"encoder": job[self.vectors].facts["identity"]}
        if self.model.kind.subwords and not table.has_subwords:
            raise AnalogonError("'subwords' has no effect on these vectors: it needs a fastText .bin model.")
        own = texts[: job[self.texts].facts.get("own")]  # without those of a file of candidates
        of_words = isinstance(self.texts, Data) and _is_words(
            replace(self.texts.load(job), texts=tuple(own)), table
        )
        vectors, lacking = (self._words if of_words else self._sentences)(job, table, texts, len(own), facts)
        np.save(job.out / "vectors.npy", vectors)
        return facts | ({"lacking": _lacking(table, lacking)} if lacking else {})

    def _sentences(self, job: Job, table: WordVectors, texts: list[str], own: int, facts: Facts) -> tuple:
        # A model with subwords has a vector for every spelling, and needs no stand-in of another case.
        fold, table = self.case != "exact" and not table.has_subwords, table.first(self.max_vocab)
        pooling = self.model.kind.pooling.replace("auto", "sum")
        vectors, lacking = table.encode(texts, fold, pooling, self.model.place(job).weights), []
        if isinstance(self.texts, Data):
            facts["signature"] |= {"pooling": pooling, "max_vocab": self.max_vocab}
            facts["signature"]["lookup"] = "any-case" if fold else None
            if not table.has_subwords:
                unknown = table.unknown_words(texts, fold)
                np.save(job.out / "unknown.npy", np.array([bool(words) for words in unknown], np.int8))
                lacking = list(dict.fromkeys(word for words in unknown[:own] for word in words))
        return vectors, lacking

    def _words(self, job: Job, table: WordVectors, texts: list[str], own: int, facts: Facts) -> tuple:
        """A set of words: each one's vector, and those that have none. Its candidates go into `facts`."""
        whole, table = len(table.matrix), table.first(self.max_vocab or MAX_VOCAB)
        size, subwords, source = len(table.matrix), self.model.kind.subwords, self.model.place(job).weights
        facts["signature"]["subwords"] = "yes" if subwords else None
        if self.vocabulary == "own":
            facts["case"] = self.case or ("fold" if folds_apart(texts) else "exact")
            variants = table.variants(texts, facts["case"] == "fold")
            if subwords and (new := [text for text, rows in zip(texts, variants, strict=True) if not rows]):
                table, facts["subwords"] = table.with_subwords(new, source, job.out / "table"), len(new)
                variants, size = table.variants(texts, facts["case"] == "fold"), len(table.matrix)
                note(
                    f"{len(new):,} of the set's words have subword vectors, and are added to the candidates."
                )
            (job.out / "variants.json").write_text(json.dumps(variants))
            facts["vocabulary"] = facts["signature"]["vocabulary"] = size
            facts["pool"] = fingerprint(sorted(table.words))
        else:
            has_file = self.vocabulary == "file"  # whose variants in case each keep their own vector
            variants = table.variants(texts, self.case == "fold" and not has_file)
            if (self.case is None and folds_apart(texts[:own])) or (self.case == "fold" and has_file):
                # As an uncased model would read a word that is not there as typed.
                variants = [x or y for x, y in zip(variants, table.variants(texts, True), strict=True)]
                facts["signature"]["lookup"] = "any-case"
            facts["signature"] |= {} if has_file else {"vocabulary": "set"}
            facts["signature"]["max_vocab"] = size if size < whole else None
        first = np.array([rows[0] if rows else -1 for rows in variants])
        vectors = table.matrix[first] * (first >= 0)[:, None]
        if subwords and len(absent := np.flatnonzero(first < 0)):
            model = fasttext_model.load_model(source)
            vectors[absent] = fasttext_model.word_vectors(model, [texts[row] for row in absent])
        return vectors, [texts[row] for row in np.flatnonzero(~vectors[:own].any(axis=1))]


def _is_words(analogies: AnalogySet, table: WordVectors) -> bool:
    """A long Chinese compound looks like a sentence, unless the vectors have it as a word."""
    if analogies.is_words:
        return True
    unbroken = [text for text in analogies.texts if len(text.split()) == 1]
    return bool(unbroken) and 2 * sum(map(bool, table.variants(unbroken, False))) > len(analogies.texts)


def _lacking(table: WordVectors, words: Sequence[str]) -> str:
    """A word of the file beside those that it lacks shows tags, prefixes and another language."""
    part, lacking = words[0].casefold(), set(words)
    alike = (word for word in table.words if part in word.casefold() and word not in lacking)
    marked = (word for word in alike if not word.casefold().replace(part, "").isalpha())
    known = next(chain(marked, (word for word in table.words if word not in lacking)), "")
    count = f"{len(words):,} of the set's words, such as " if len(words) > 3 else ""
    return f"The vectors lack {count}{listed(words)}. They have, for one, {listed([known])}."
