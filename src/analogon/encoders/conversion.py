"""Converting word vectors, once, into a folder that can be memory-mapped."""

import json
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy.lib.format import write_array_header_1_0

from analogon.encoders import fasttext_model
from analogon.encoders.vector_files import Block, read_vectors
from analogon.errors import AnalogonError
from analogon.notes import note
from analogon.progress import progress

_LARGEST = 1e15  # squares of larger components can overflow float32 in a norm
_BLOCK = 8192  # words
_UNCOUNTED = "<unk>"  # GloVe writes it last, and leaves it out of the count in its first line


def convert(path: Path, out: Path) -> dict[str, Any]:
    """Writes a vector file into the folder `out`, for `WordVectors.load`, and returns facts about it."""
    if fasttext_model.is_model(path):
        return _write(path, "fasttext", None, fasttext_model.vocabulary_blocks(path), out)
    return _write(path, *read_vectors(path), out)


def convert_keyed_vectors(keyed: Any, out: Path) -> dict[str, Any]:
    """As `convert`, for gensim's KeyedVectors."""
    words = [str(key) for key in keyed.index_to_key if key is not None]  # None marks room not yet used
    matrix = keyed.vectors[: len(words)]
    blocks = ((words[i : i + _BLOCK], matrix[i : i + _BLOCK]) for i in range(0, len(words), _BLOCK))
    return _write("The KeyedVectors object", "keyed-vectors", len(words), blocks, out)


def _write(name: Path | str, kind: str, declared: int | None, blocks: Iterable[Block], out: Path) -> dict:
    words: dict[str, None] = {}
    read = zero = width = 0
    last = ""
    out.mkdir(parents=True, exist_ok=True)
    with (out / "vectors.npy").open("wb") as file, progress("Reading vectors", declared, "words") as bar:

        def write_header() -> None:  # NumPy pads it, so its length does not depend on the number of rows
            file.seek(0)
            layout = {"descr": "<f4", "fortran_order": False, "shape": (len(words), width)}
            write_array_header_1_0(file, layout)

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
            read, last = read + len(tokens), tokens[-1]
            if (read - 1, last) == (declared, _UNCOUNTED):  # gensim does not read it either
                tokens, vectors, sizes = tokens[:-1], vectors[:-1], sizes[:-1]
            is_new = []
            for token in map(partial(normalize, "NFC"), tokens):
                is_new.append(token not in words)
                words[token] = None
            file.write(np.ascontiguousarray(vectors if all(is_new) else vectors[is_new], "<f4").data)
            zero += int(np.count_nonzero(sizes[is_new] == 0))
            bar.update(len(tokens))
        write_header()
    if (read - 1, last) == (declared, _UNCOUNTED):
        read -= 1
    if declared not in (None, read):
        raise AnalogonError(
            f"{name} has {read:,} vectors, but its first line declares {declared:,}. Download it again if "
            "it was cut short, or correct that line."
        )
    if zero == len(words):
        raise AnalogonError(f"{name} has no vectors other than zeros. Export the vectors again.")
    facts = {"words": len(words), "width": width, "repeated": read - len(words), "zero": zero, "format": kind}
    shown = name.name if isinstance(name, Path) else name
    if facts["repeated"]:
        note(f"{shown}: {facts['repeated']:,} word(s) repeat an earlier one, whose vector is the one used.")
    if zero:
        note(f"{shown}: {zero:,} of {len(words):,} words have a zero vector, which has no direction.")
    (out / "words.json").write_text(json.dumps(list(words)))
    (out / "vectors.json").write_text(json.dumps(facts))
    return facts
