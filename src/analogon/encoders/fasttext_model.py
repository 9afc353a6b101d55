"""fastText's .bin models, which also give vectors to words that they have not seen."""

import gzip
import mmap
import shutil
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import numpy as np
lazy import fasttext

from analogon.encoders.vector_files import Block, Vectors, damaged, opened
from analogon.errors import AnalogonError

_MAGIC = struct.pack("<i", 793712314)
_BLOCK = 4096  # words
_DICTIONARY = 64  # bytes of magic number, version and training arguments before it


def is_model(path: Path) -> bool:
    with opened(path) as file:
        return file.read(len(_MAGIC)) == _MAGIC


def load_model(path: Path) -> Any:
    try:
        load = fasttext.load_model
    except ImportError as error:
        raise AnalogonError(f"{path} is a fastText model. Run: pip install 'analogon[fasttext]'.") from error
    with opened(path) as file:
        if not isinstance(file, gzip.GzipFile):
            _check_whole(path, path)
            return load(str(path))
        with NamedTemporaryFile(suffix=".bin") as unpacked:  # fastText opens files by name
            shutil.copyfileobj(file, unpacked)
            unpacked.flush()
            _check_whole(Path(unpacked.name), path)
            return load(unpacked.name)


def word_vectors(model: Any, words: Sequence[str]) -> Vectors:
    vectors = np.empty((len(words), model.get_dimension()), np.float32)
    for row, word in enumerate(words):
        vectors[row] = model.get_word_vector(word)
    return vectors


def vocabulary_blocks(path: Path) -> Iterator[Block]:
    model = load_model(path)
    words = model.get_words(on_unicode_error="backslashreplace")
    for start in range(0, len(words), _BLOCK):
        yield words[start : start + _BLOCK], word_vectors(model, words[start : start + _BLOCK])


def _check_whole(path: Path, shown: Path) -> None:
    """fastText does not notice the end of a file: it returns arbitrary numbers, or reads on for ever."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        try:
            entries, _, _, _, pruned = struct.unpack_from("<3i2q", data, _DICTIONARY)
            at = _DICTIONARY + 28
            for _ in range(entries):
                if (end := data.find(b"\0", at)) < 0:
                    raise damaged(shown, "it ends within its words")
                at = end + 10  # a count and a type follow each word
            at += 8 * max(pruned, 0)
            if struct.unpack_from("?", data, at)[0]:
                raise AnalogonError(f"{shown} is a quantised fastText classifier. Give the .bin model.")
            for _ in ("input", "output"):
                rows, width = struct.unpack_from("<2Q", data, at + 1)
                at += 17 + 4 * rows * width
        except (struct.error, OverflowError) as error:
            raise damaged(shown, "it ends before its vectors do") from error
        if at > len(data):
            raise damaged(shown, f"it has {len(data):,} of {at:,} bytes")
