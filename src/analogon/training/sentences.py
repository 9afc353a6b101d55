"""The warm-up's sentences: drawn in turn from each corpus, and stored as tokens."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sentencex import segment
lazy from datasets import load_dataset

from analogon.errors import AnalogonError
from analogon.models.hub import cap_timeouts
from analogon.models.trained_t5 import tokenize
from analogon.progress import progress

_AT_ONCE = 4096  # sentences


def paragraphs(path: Path) -> Iterator[str]:
    """The paragraphs of a text file, or of a folder's .txt files. Blank lines part them."""
    files = sorted(path.rglob("*.txt")) if path.is_dir() else [path]
    if not files:
        raise AnalogonError(f"{path} holds no .txt files. Name a text file, or a folder of them.")
    for file in files:
        try:
            with file.open(encoding="utf-8-sig") as lines:
                for blank, paragraph in groupby(lines, str.isspace):
                    if not blank:
                        yield "".join(paragraph)
        except UnicodeDecodeError as error:
            raise AnalogonError(f"{file} is not UTF-8 text. Convert it, or leave it out.") from error


def documents(dataset: str, column: str, subset: str | None, split: str, revision: str | None) -> Iterator:
    """One column of a data set, streamed."""
    try:
        cap_timeouts()
        rows = load_dataset(dataset, subset, split=split, revision=revision, streaming=True)
        for row in rows:
            if not isinstance(row.get(column, 0), str | None):
                raise AnalogonError(
                    f"'{dataset}' has no text column '{column}', but one of: {', '.join(row)}."
                )
            yield row[column] or ""
    except AnalogonError:
        raise
    except Exception as error:  # datasets, its file systems and its HTTP client share no base class
        raise AnalogonError(
            f"Cannot stream '{dataset}' ({type(error).__name__}: {str(error).partition(chr(10))[0]}). Check "
            "its name and the network, or list your own text files under the warm-up's 'corpora'."
        ) from error


def interleave(corpora: Iterable[Iterable[str]], language: str) -> Iterator[str]:
    """A sentence from each corpus in turn, until all have run out."""
    waiting = deque(_split(corpus, language) for corpus in corpora)
    while waiting:
        if sentence := next(waiting[0], None):
            yield sentence
            waiting.rotate(-1)
        else:
            waiting.popleft()


def _split(texts: Iterable[str], language: str) -> Iterator[str]:
    for text in texts:
        yield from filter(None, (" ".join(sentence.split()) for sentence in segment(language, text)))


def store(sentences: Iterator[str], tokenizer: Any, count: int, max_tokens: int, folder: Path) -> dict:
    """Write up to `count` sentences of at most `max_tokens`, and count those kept and those too long."""
    kept = too_long = 0
    with (
        (folder / "tokens.int32").open("wb") as tokens,
        (folder / "lengths.int32").open("wb") as lengths,
        progress("Reading sentences", count, "sentences") as bar,
    ):
        while texts := list(islice(sentences, min(_AT_ONCE, count - kept))):
            rows = [row for row in tokenize(tokenizer, texts) if len(row) <= max_tokens]
            np.array([token for row in rows for token in row], "<i4").tofile(tokens)
            np.array([len(row) for row in rows], "<i4").tofile(lengths)
            kept, too_long = kept + len(rows), too_long + len(texts) - len(rows)
            bar.update(len(rows))
    if not kept:
        raise AnalogonError(f"The warm-up's corpora hold no sentence of at most {max_tokens} tokens.")
    return {"sentences": kept, "too_long": too_long}


class Sentences:
    """What `store` wrote, mapped into memory."""

    def __init__(self, folder: Path) -> None:
        self.lengths = np.fromfile(folder / "lengths.int32", "<i4")
        self._ends = self.lengths.cumsum(dtype=np.int64)
        self._tokens = np.memmap(folder / "tokens.int32", "<i4", "r")

    def take(self, numbers: NDArray[np.integer]) -> Sequence[list[int]]:
        return [self._tokens[self._ends[n] - self.lengths[n] : self._ends[n]].tolist() for n in numbers]
