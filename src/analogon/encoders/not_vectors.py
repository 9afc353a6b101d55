"""Files that are given as word vectors but hold something else, and what that is."""

import codecs
import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from statistics import median

from analogon.data.text import refuse_stand_in
from analogon.errors import AnalogonError

_EXPORT = "Write a word and its numbers on each line, as gensim's save_word2vec_format does."
_DECLARE = "start the file with a line of the number of words and the width."
_SIGNATURES = {
    rb"\x80[\x02-\x05]": (
        "a pickle, which can run code, so it is not loaded. If you trust it, load it in gensim and write it "
        "out with save_word2vec_format, or pass the KeyedVectors to the Python API."
    ),
    rb"PK\x03\x04.{26}[^\0]{1,200}?(\.npy|data\.pkl)": f"a NumPy .npz or PyTorch archive. {_EXPORT}",
    rb"PK\x03\x04|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a|.{257}ustar[\0 ]": (
        "an archive. Unpack it and name the vector file; only gzip is read as is."
    ),
    rb"\x93NUMPY": f"a NumPy .npy array, which has numbers but no words. {_EXPORT}",
    rb"\x89HDF": f"an HDF5 file. {_EXPORT}",
    rb"PAR1[\x00-\x1f]": f"a Parquet file. {_EXPORT}",
    rb"SQLite format 3\0": f"an SQLite database. {_EXPORT}",
    rb'.{4}\0{4}\{"|GGUF[\x01-\x08]\0': "a file of a model's weights. Give the model's folder instead.",
    rb"\xff\xfe[^\0]\0|\xfe\xff\0": "UTF-16 text. Save it as UTF-8.",
    rb'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:': f"JSON. {_EXPORT}",
}
_SPARSE = re.compile(rb"\S.*?\s\d+:[-+]?[\d.]+(e[-+]?\d+)?\s*", re.IGNORECASE)
_OTHER_SEPARATOR = re.compile(rb"[^,;]*([,;] ?[-+]?[\d.]+(e[-+]?\d+)?){2,}+\]?\"?\s*", re.IGNORECASE)
_DECIMAL = re.compile(rb"[-+]?\d*\.\d+(e[-+]?\d+)?|-\d+", re.IGNORECASE)
_TOKEN = re.compile(rb"\n?([^\x00-\x20]{1,200}) ")
_RECORDS = 12  # of a binary file, which decide the size of its numbers
_EVIDENCE = 4  # lines that a column needs, to be told from components
_TOY = 4  # components at most, of vectors that are typed in, and so may be any small whole numbers


def refuse_other_format(path: Path, head: bytes) -> None:
    refuse_stand_in(path, head.removeprefix(codecs.BOM_UTF8)[:1024])
    for signature, what in _SIGNATURES.items():
        if re.match(signature, head[:1024], re.DOTALL):
            raise AnalogonError(f"{path} is {what}")


def refuse_other_layout(path: Path, lines: Sequence[bytes]) -> None:
    """Of the first lines of a text file, where they do not end in numbers with spaces between them."""
    if 2 * sum(bool(_SPARSE.fullmatch(line[:4096].rstrip(b" :e+-"))) for line in lines) > len(lines):
        raise AnalogonError(f"{path} holds sparse vectors, as index:value. Write out every component.")
    if 2 * sum(bool(_OTHER_SEPARATOR.fullmatch(line)) for line in lines) > len(lines):
        raise AnalogonError(f"{path} has commas or semicolons between its numbers. Put spaces there instead.")


def refuse_other_columns(path: Path, lines: Sequence[bytes], width: int, declared: int | None) -> None:
    """Of the first lines of a text file, most of which end in `width` numbers."""
    rows = [fields for line in lines if len(fields := line.split()) == width + 1]
    if not rows or not width:
        return
    words, *columns = zip(*rows, strict=True)
    if width == 1 and declared in (None, 1):
        raise AnalogonError(
            f"{path} has one number for each word, so it is a vocabulary with counts or ids, not word vectors. "
            "Give the file of vectors."
        )
    if len(rows) > 1 and all(map(_DECIMAL.fullmatch, words)) and declared != width:
        raise AnalogonError(f"{path} has numbers but no words. {_EXPORT}")
    if declared == width:
        return
    if width < _TOY and _are_frequencies(columns[0], columns[1] if width > 1 else ()):
        raise AnalogonError(
            f"{path} seems to be a vocabulary, with a count or an id in each column, and not word vectors. Give "
            f"the file of vectors. If these are vectors, {_DECLARE}"
        )
    for end, column, rest in (("first", columns[0], columns[1:]), ("last", columns[-1], columns[:-1])):
        if _is_count(column, [number for other in rest[:50] for number in other], width):
            raise AnalogonError(
                f"{path}: the {end} number of each line seems to be a count or an id, not a component. Remove "
                f"that column. If it is a component, {_DECLARE}"
            )


def refuse_numbered(path: Path, lines: Sequence[bytes], width: int) -> None:
    """A token may hold spaces, so `7 cat` would pass for one."""
    starts = [line.split(None, 2) for line in lines if len(line.split()) > width + 1]
    if len(starts) == len(lines) > 1 and all(start[0].isdigit() for start in starts):
        raise AnalogonError(f"{path}: each line has an id or a count before its word. Remove that column.")


def _counts(column: Sequence[bytes]) -> list[float]:
    """Its numbers, if all are whole, and they take more values than a switch has."""
    are_whole = all(re.fullmatch(rb"\d+(\.0)?", number) for number in column)
    return list(map(float, column)) if are_whole and len(set(column)) > 2 else []


def _are_ids(values: Sequence[float]) -> bool:
    return all(after == before + 1 for before, after in pairwise(values))


def _are_frequencies(first: Sequence[bytes], second: Sequence[bytes]) -> bool:
    """A word is in at least one document, and in no more than it has occurrences."""
    small, large = sorted((_counts(first), _counts(second)), key=sum)
    if not small or max(*large, len(large)) < 10:
        return False
    is_within = all(1 <= low <= high for low, high in zip(small, large, strict=True))
    return is_within or (_are_ids(small) and min(large) >= 1 and not _are_ids(large))


def _is_count(column: Sequence[bytes], others: Sequence[bytes], width: int) -> bool:
    try:
        sizes = [abs(float(x)) for x in others]
    except ValueError:
        return False
    if len(values := _counts(column)) < _EVIDENCE or not sizes:
        return False
    ratio = median(values) / max(*sizes, 1)
    # Whole numbers are components too: of typed or quantised vectors, or of counts of contexts.
    if width > _TOY and 2 * sum(size.is_integer() for size in sizes) < len(sizes):
        return _are_ids(values) or ratio > (1 if width > 4 * _TOY else 3)
    falls = width < _TOY and values == sorted(values, reverse=True)
    return (ratio >= 10 or falls) and max(values) > 50


def refuse_other_precision(path: Path, head: bytes, start: int, count: int, width: int) -> None:
    """The binary format does not state the size of a number. Only the right one leads from word to word."""

    def leads_on(size: int) -> bool:
        at = start
        for _ in range(min(count, _RECORDS)):
            match = _TOKEN.match(head, at)
            if not match or "\ufffd" in match[1].decode(errors="replace"):
                return False
            if (at := match.end() + size * width) > len(head):
                return False
        return count > _RECORDS or head[at:] in (b"", b"\n")

    for size, name in ((8, "float64"), (2, "float16 or bfloat16")):
        if not leads_on(4) and leads_on(size):
            raise AnalogonError(
                f"{path} holds {name} numbers, but word2vec's binary format has float32. Export the vectors "
                "again as float32, or as text."
            )
