"""Static word vectors: looked up in the folder that `conversion` wrote."""

import json
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, compress
from pathlib import Path
from typing import Any

import numpy as np
lazy from scipy.sparse import csr_array

from analogon.data.words import has_unspaced, is_unspaced, split_words
from analogon.encoders import fasttext_model
from analogon.encoders.nearest import nearest_rows
from analogon.encoders.vector_files import Vectors
from analogon.errors import AnalogonError

_BLOCK = 8192  # texts


@dataclass(frozen=True, eq=False)
class WordVectors:
    folder: Path
    matrix: Vectors  # (words, width), as in the file: not scaled
    has_subwords: bool

    @classmethod
    def load(cls, folder: Path) -> WordVectors:
        kind = json.loads((folder / "vectors.json").read_text())["format"]
        return cls(folder, np.load(folder / "vectors.npy", mmap_mode="r"), kind == "fasttext")

    @cached_property
    def words(self) -> list[str]:
        return json.loads((self.folder / "words.json").read_text())[: len(self.matrix)]

    def first(self, count: int | None) -> WordVectors:
        return replace(self, matrix=self.matrix[:count])

    def with_subwords(self, words: Sequence[str], source: Path, folder: Path) -> WordVectors:
        """A copy in `folder` that also has these words."""
        folder.mkdir()
        added = fasttext_model.word_vectors(fasttext_model.load_model(source), words)
        layout = {
            "descr": "<f4",
            "fortran_order": False,
            "shape": (len(self.matrix) + len(added), added.shape[1]),
        }
        with (folder / "vectors.npy").open("wb") as file:
            np.lib.format.write_array_header_1_0(file, layout)
            file.writelines([self.matrix.data, added.data])
        (folder / "words.json").write_text(json.dumps([*self.words, *words]))
        (folder / "vectors.json").write_text(json.dumps({"format": "fasttext"}))
        return WordVectors.load(folder)

    def variants(self, texts: Sequence[str], fold: bool) -> list[list[int]]:
        """Each text's rows, earliest first. `fold` compares in upper case."""
        keys = [text.upper() for text in texts] if fold else texts
        rows: dict[str, list[int]] = {key: [] for key in keys}
        for row, word in enumerate(map(str.upper, self.words) if fold else self.words):
            if word in rows:
                rows[word].append(row)
        return [list(rows[key]) for key in keys]

    def encode(self, texts: Sequence[str], fold: bool, pooling: str = "sum", source: Any = None) -> Vectors:
        """(texts, width). `source` is the original file, which only a fastText .bin needs."""
        if pooling == "sum":
            return self._sums(texts, fold, source)
        if not self.has_subwords:
            raise AnalogonError("The pooling 'fasttext' needs a fastText .bin model. Use 'sum' here.")
        model = fasttext_model.load_model(source)
        vectors = np.empty((len(texts), self.matrix.shape[1]), np.float32)
        for row, text in enumerate(texts):
            spaced = " ".join(split_words(text)) if is_unspaced(text) else text.replace("\n", " ")
            vectors[row] = model.get_sentence_vector(spaced)
        return vectors

    def unknown_words(self, texts: Sequence[str], fold: bool) -> list[list[str]]:
        """Each text's words that the vocabulary lacks. A fastText .bin gives those subword vectors."""
        split = list(map(self._splitter(texts), texts))
        tokens = list(set(chain.from_iterable(split)))
        known = set(compress(tokens, self._look_up(tokens, fold)[1]))
        return [[each for each in own if each not in known and any(map(str.isalnum, each))] for own in split]

    def neighbours(
        self, words: Sequence[str], source: Path | None = None, count: int = 20, max_length: int = 25
    ) -> dict[str, list[str]]:
        """Of each word's `count` nearest others, those under `max_length` characters, the nearest first.

        A word with no vector, or a zero one, has none.
        """
        distinct = list(dict.fromkeys(words))
        queries = self._vectors(distinct, self.variants(distinct, fold=False), source).astype(np.float32)
        usable = np.count_nonzero(queries, axis=1) > 0
        nearest = nearest_rows(queries[usable], self.matrix, count + 1).tolist()
        found: dict[str, list[str]] = {word: [] for word in distinct}
        for word, rows in zip(compress(distinct, usable), nearest, strict=True):
            others = [self.words[row] for row in rows if self.words[row] != word]
            found[word] = [other for other in others[:count] if len(other) < max_length]
        return found

    def _splitter(self, texts: Sequence[str]) -> Callable[[str], list[str]]:
        """A compound that the vocabulary has is not cut into its parts."""
        unspaced = list(filter(has_unspaced, texts))
        whole = set(compress(unspaced, self.variants(unspaced, fold=False))) if unspaced else set()
        return lambda text: [text] if text in whole else split_words(text)

    def _sums(self, texts: Sequence[str], fold: bool, source: Path | None) -> Vectors:
        words_of = self._splitter(texts)
        tokens = sorted(set(chain.from_iterable(map(words_of, texts))))
        table = self._vectors(tokens, self._look_up(tokens, fold)[0], source)
        numbers = {token: number for number, token in enumerate(tokens)}
        sums = np.empty((len(texts), table.shape[1]), np.float32)
        for start in range(0, len(texts), _BLOCK):
            split = [words_of(text) for text in texts[start : start + _BLOCK]]
            columns = np.fromiter(map(numbers.__getitem__, chain.from_iterable(split)), np.intp)
            ends = np.cumsum([0, *map(len, split)])
            counts = csr_array((np.ones(len(columns)), columns, ends), shape=(len(split), len(tokens)))
            counts.sum_duplicates()  # which also sorts, so words are added in one order whatever the text's
            sums[start : start + _BLOCK] = counts @ table
        return sums

    def _look_up(self, tokens: list[str], fold: bool) -> tuple[list[list[int]], list[bool]]:
        """For each token, the rows that add up to it, and whether they include its word."""
        parts = [(token, "") if self.has_subwords else _without_punctuation(token) for token in tokens]
        forms = list({*tokens, *(word for word, _ in parts), *(mark for _, marks in parts for mark in marks)})
        exact = dict(zip(forms, self.variants(forms, fold=False), strict=True))
        folded = dict(zip(forms, self.variants(forms, fold=True), strict=True)) if fold else exact
        rows, known = [], []
        for token, (word, marks) in zip(tokens, parts, strict=True):
            choices = ((exact[token], ""), (exact[word], marks), (folded[token], ""), (folded[word], marks))
            found, beside = next((choice for choice in choices if choice[0]), ([], marks))
            rows.append(found[:1] + [row for mark in beside for row in exact[mark]])
            known.append(bool(found if word else rows[-1]))
        return rows, known

    def _vectors(self, tokens: list[str], rows: list[list[int]], source: Any) -> np.ndarray:
        """(tokens, width) in float64: the sum of each token's rows, or its subword vector if it has none."""
        matrix = np.asarray(self.matrix)
        vectors = np.zeros((len(tokens), matrix.shape[1]))
        for vector, found in zip(vectors, rows, strict=True):
            for row in found:
                vector += matrix[row]
        if self.has_subwords and (missing := [i for i, found in enumerate(rows) if not found]):
            model = fasttext_model.load_model(source)
            vectors[missing] = fasttext_model.word_vectors(model, [tokens[i] for i in missing])
        return vectors


def _without_punctuation(token: str) -> tuple[str, str]:
    """A token's word, and the punctuation on either side of it."""
    marks = "".join(mark for mark in token if unicodedata.category(mark).startswith("P"))
    word = token.strip(marks)
    start = len(token) - len(token.lstrip(marks))
    return word, token[:start] + token[start + len(word) :]
