"""Static word vectors: converted once into a folder, and memory-mapped from there."""

import json
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, compress, islice
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.lib.format import write_array_header_1_0
lazy from scipy.sparse import csr_array

from analogon.encoders import fasttext_model
from analogon.encoders.nearest import nearest_rows
from analogon.encoders.vector_files import Block, Vectors, read_vectors
from analogon.errors import AnalogonError, unknown
from analogon.progress import progress

POOLINGS = ("sum", "fasttext")

_LARGEST = 1e15  # squares of larger components can overflow float32 in a norm
_BLOCK = 8192  # words or texts


def convert(path: Path, out: Path) -> dict[str, Any]:
    """Writes a vector file into the folder `out`, for `WordVectors.load`, and returns facts about it."""
    if fasttext_model.is_model(path):
        return _write(str(path), "fasttext", None, fasttext_model.vocabulary_blocks(path), out)
    return _write(str(path), *read_vectors(path), out)


def convert_keyed_vectors(keyed: Any, out: Path) -> dict[str, Any]:
    """As `convert`, for gensim's KeyedVectors."""
    words = [str(key) for key in keyed.index_to_key if key is not None]  # None marks room not yet used
    matrix = keyed.vectors[: len(words)]
    blocks = ((words[i : i + _BLOCK], matrix[i : i + _BLOCK]) for i in range(0, len(words), _BLOCK))
    return _write("The KeyedVectors object", "keyed-vectors", len(words), blocks, out)


def _write(name: str, kind: str, declared: int | None, blocks: Iterable[Block], out: Path) -> dict[str, Any]:
    words: dict[str, None] = {}
    read = zero = width = 0
    out.mkdir(parents=True, exist_ok=True)
    with (out / "vectors.npy").open("wb") as file, progress("Reading vectors", declared, "words") as bar:

        def write_header() -> None:  # NumPy pads it, so its length does not depend on the number of rows
            file.seek(0)
            write_array_header_1_0(
                file, {"descr": "<f4", "fortran_order": False, "shape": (len(words), width)}
            )

        for tokens, vectors in blocks:
            if not read:
                width = vectors.shape[1]
                write_header()
            sizes = np.abs(vectors).max(axis=1)
            if len(wild := np.flatnonzero(~(sizes < _LARGEST))):
                raise AnalogonError(
                    f"{name}: vector {read + wild[0] + 1:,}, for {tokens[wild[0]][:60]!r}, holds "
                    f"{sizes[wild[0]]:g}. Remove that word, or export the vectors again."
                )
            is_new = []
            for token in tokens:
                is_new.append(token not in words)
                words[token] = None
            file.write(np.ascontiguousarray(vectors if all(is_new) else vectors[is_new], "<f4").data)
            zero += int(np.count_nonzero(sizes[is_new] == 0))
            read += len(tokens)
            bar.update(len(tokens))
        write_header()
    if declared not in (None, read):
        raise AnalogonError(
            f"{name} has {read:,} vectors, but its first line declares {declared:,}. Download it again if "
            "it was cut short, or correct that line."
        )
    if zero == len(words):
        raise AnalogonError(f"{name} has no vectors other than zeros. Export the vectors again.")
    facts = {"words": len(words), "width": width, "repeated": read - len(words), "zero": zero, "format": kind}
    (out / "words.json").write_text(json.dumps(list(words)))
    (out / "vectors.json").write_text(json.dumps(facts))
    return facts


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
        return json.loads((self.folder / "words.json").read_text())

    def variants(self, texts: Sequence[str], fold: bool, max_vocab: int | None = None) -> list[list[int]]:
        """Each text's rows among the first `max_vocab`, earliest first. `fold` compares in upper case."""
        keys = [text.upper() for text in texts] if fold else texts
        rows: dict[str, list[int]] = {key: [] for key in keys}
        words = islice(self.words, max_vocab)
        for row, word in enumerate(map(str.upper, words) if fold else words):
            if word in rows:
                rows[word].append(row)
        return [list(rows[key]) for key in keys]

    def encode(
        self,
        texts: Sequence[str],
        fold: bool,
        pooling: Literal["sum", "fasttext"] = "sum",
        source: Path | None = None,
    ) -> Vectors:
        """(texts, width). `source` is the original file, which only a fastText .bin needs."""
        if pooling not in POOLINGS:
            raise unknown("pooling", pooling, POOLINGS)
        if pooling == "sum":
            return self._sums(texts, fold, source)
        if not self.has_subwords:
            raise AnalogonError(
                "The pooling 'fasttext' needs a fastText .bin model. Use 'sum' with this file."
            )
        model = _model(source)
        vectors = np.empty((len(texts), self.matrix.shape[1]), np.float32)
        for row, text in enumerate(texts):
            vectors[row] = model.get_sentence_vector(text.replace("\n", " "))
        return vectors

    def unknown_share(self, texts: Sequence[str], fold: bool) -> float:
        """The share of tokens that the vocabulary lacks. A fastText .bin gives those subword vectors."""
        counts = Counter(chain.from_iterable(map(str.split, texts)))
        _, known = self._look_up(list(counts), fold)
        return 1 - sum(compress(counts.values(), known)) / counts.total() if counts else 0.0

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

    def _sums(self, texts: Sequence[str], fold: bool, source: Path | None) -> Vectors:
        tokens = sorted(set(chain.from_iterable(map(str.split, texts))))
        table = self._vectors(tokens, self._look_up(tokens, fold)[0], source)
        numbers = {token: number for number, token in enumerate(tokens)}
        sums = np.empty((len(texts), table.shape[1]), np.float32)
        for start in range(0, len(texts), _BLOCK):
            split = [text.split() for text in texts[start : start + _BLOCK]]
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

    def _vectors(self, tokens: list[str], rows: list[list[int]], source: Path | None) -> np.ndarray:
        """(tokens, width) in float64: the sum of each token's rows, or its subword vector if it has none."""
        matrix = np.asarray(self.matrix)
        vectors = np.zeros((len(tokens), matrix.shape[1]))
        for vector, found in zip(vectors, rows, strict=True):
            for row in found:
                vector += matrix[row]
        if self.has_subwords and (missing := [i for i, found in enumerate(rows) if not found]):
            vectors[missing] = fasttext_model.word_vectors(_model(source), [tokens[i] for i in missing])
        return vectors


def _model(source: Path | None) -> Any:
    if source is None:
        raise ValueError("A fastText model's subwords are in its original file: pass it as `source`.")
    return fasttext_model.load_model(source)


def _without_punctuation(token: str) -> tuple[str, str]:
    """A token's word, and the punctuation on either side of it."""
    marks = "".join(mark for mark in token if unicodedata.category(mark).startswith("P"))
    word = token.strip(marks)
    start = len(token) - len(token.lstrip(marks))
    return word, token[:start] + token[start + len(word) :]
