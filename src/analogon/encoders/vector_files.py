"""Word-vector files as a stream of blocks: word2vec text and binary, GloVe, and fastText's .vec."""

import codecs
import gzip
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from typing import IO, cast

import numpy as np
from numpy.typing import NDArray
lazy import pyarrow as pa
lazy from pyarrow import csv

from analogon.encoders import not_vectors
from analogon.errors import AnalogonError

type Vectors = NDArray[np.float32]
type Block = tuple[list[str], Vectors]

MAX_WIDTH = 65_536

_CHUNK = 1 << 22  # bytes; more than the longest line
_TOKEN_BYTES = 4096
_HEADER = re.compile(rb"[ \t]*(\d{1,12})[ \t]+(\d{1,12})[ \t\r]*\n")
_NUMBER = re.compile(rb"[-+]?((\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|nan|inf(inity)?)", re.IGNORECASE)
# "web 2.0" is a token, but "cat -0.1" and "cat 0.123" are a token and one number too many.
_ENDS_IN_COMPONENT = re.compile(rb"\s(-\d+\.\d+|0\.\d+|\d+\.\d{3,}|-?[\d.]+e-\d+)$")
# A binary record's token, and whatever after it could be more words of that token.
_TOKEN = re.compile(rb"\n?([^ ]{0,2000}) ((?:[^\x00-\x20]{1,100} ){0,16})")


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """The file's bytes, unpacked if it is gzipped."""
    try:
        with path.open("rb") as file:
            yield cast(IO[bytes], gzip.GzipFile(fileobj=file)) if file.peek(2)[:2] == b"\x1f\x8b" else file
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise damaged(path, str(error)) from error
    except OSError as error:
        raise AnalogonError(f"Cannot read {path}: {error.strerror}.") from error


def damaged(path: Path, sign: str) -> AnalogonError:
    return AnalogonError(f"{path} is cut short or damaged: {sign}. Download or export it again.")


def read_vectors(path: Path) -> tuple[str, int | None, Iterator[Block]]:
    """A file's format, told from its bytes, the number of words that it declares, and its blocks."""
    with opened(path) as file:
        head = file.read(_CHUNK)
    not_vectors.refuse_other_format(path, head)
    start = len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
    header = _HEADER.match(head, start)
    start = header.end() if header else start
    lines = [line for line in head[start:].split(b"\n", 20)[:20] if line.strip()]
    widths = Counter(map(_trailing_numbers, lines))
    usual = min(widths, key=lambda width: (-widths[width], width), default=0)
    count, width = (int(header[1]), int(header[2])) if header else (None, usual)
    if not usual and _is_text(head):
        not_vectors.refuse_other_layout(path, lines)
    if not 0 < width <= MAX_WIDTH or count == 0:
        raise AnalogonError(
            f"{path} is not a word-vector file. Each line needs a word and then up to {MAX_WIDTH:,} "
            "numbers, with spaces between them, in UTF-8; or give a word2vec or fastText .bin file."
        )
    if header and usual < min(width, 2) and not _is_text(head):
        not_vectors.refuse_other_precision(path, head, start, int(header[1]), width)
        return "word2vec-binary", count, _binary_blocks(path, start, width)
    not_vectors.refuse_other_columns(path, lines, usual, width if header else None)
    not_vectors.refuse_numbered(path, lines, width)
    if len(widths) == 1 and usual > width:
        raise AnalogonError(f"{path}, line 1: the width is given as {width}, but rows have {usual}.")
    return "word2vec-text" if header else "glove", count, _text_blocks(path, start, width, 1 + bool(header))


def _trailing_numbers(line: bytes) -> int:
    return sum(1 for _ in takewhile(_NUMBER.fullmatch, reversed(line.split()[1:])))


def _is_text(head: bytes) -> bool:
    return not re.search("[\0-\b\ufffd]", head[:4096].decode(errors="replace").removesuffix("\ufffd"))


def _decoded(tokens: list[bytes]) -> list[str]:
    # word2vec cuts long tokens in the middle of a character. Escapes keep such tokens distinct.
    return [token.decode(errors="backslashreplace") for token in tokens]


def _binary_blocks(path: Path, start: int, width: int) -> Iterator[Block]:
    size, rest = 4 * width, b""
    with opened(path) as file:
        file.seek(start)
        more = True
        while more:
            more = bool(chunk := file.read(_CHUNK // 4))  # small enough to stay in the cache
            data = rest + chunk
            view, tokens, rows, at = memoryview(data), [], [], 0
            last = len(data) - size - (_TOKEN_BYTES if more else 1)  # a record that starts by here is whole
            while at <= last:
                if not (match := _TOKEN.match(data, at)):
                    raise damaged(path, "a word has no end")
                first, gap = match.span(1)
                if match[2]:
                    gap = _last_gap(data, gap, match.end(), width)
                if gap + size >= len(data):
                    break
                at = gap + 1 + size
                tokens.append(data[first:gap])
                rows.append(view[gap + 1 : at])
            rest = data[at:]
            if tokens:
                yield _decoded(tokens), np.frombuffer(b"".join(rows), "<f4").reshape(-1, width)
    if rest.strip():
        raise damaged(path, "it ends in the middle of a vector")


def _last_gap(data: bytes, first: int, end: int, width: int) -> int:
    """The space that ends a token which may hold spaces: the first that ordinary numbers follow.

    The format has no other mark. Text read as floats, and floats read out of step, have wild exponents.
    """
    gap = first
    while 0 <= gap < len(data) - 4 * width:
        sizes = np.abs(np.frombuffer(data, "<f4", width, gap + 1))
        if sizes.max() < 1e6 and not sizes[sizes < 1e-15].any():
            return gap
        gap = data.find(b" ", gap + 1, end)
    return first


def _text_blocks(path: Path, start: int, width: int, number: int) -> Iterator[Block]:
    with opened(path) as file:
        file.seek(start)
        while chunk := file.read(_CHUNK):
            if len(tail := file.readline(_CHUNK)) == _CHUNK:
                raise damaged(path, "a line has no end")
            lines = (chunk + tail).replace(b"\t", b" ").removesuffix(b"\n").split(b"\n")
            tokens, rows, numbers = [], [], []
            for n, line in enumerate(map(bytes.rstrip, lines), number):
                if line:
                    token, _, row = line.partition(b" ")
                    if row.count(b" ") != width - 1:
                        token, row = _spaced(line, width, f"{path}, line {n}")
                    tokens.append(token)
                    rows.append(row)
                    numbers.append(n)
            number += len(lines)
            if tokens:
                yield _decoded(tokens), _parse(rows, path, numbers).reshape(-1, width)


def _spaced(line: bytes, width: int, where: str) -> tuple[bytes, bytes]:
    """A line whose token holds spaces, or whose numbers are padded with them."""
    if b"\r" in line:
        raise AnalogonError(f"{where}: lines end in a bare carriage return. Save the file with line feeds.")
    fields = line.rsplit(None, width)
    if len(fields) == width and line.startswith(b" "):
        fields.insert(0, b" ")
    if len(fields) <= width or _ENDS_IN_COMPONENT.search(fields[0]):
        raise AnalogonError(
            f"{where}: expected a word and {width} numbers, but found {_trailing_numbers(line)}. Correct "
            "the line, or download the file again if it was cut short."
        )
    return fields[0], b" ".join(fields[1:])


def _parse(rows: list[bytes], path: Path, lines: list[int]) -> Vectors:
    # Arrow's threads may free their input as Python exits, which aborts the process if Python owns it.
    column = pa.BufferOutputStream()
    column.write(b"\n".join([*rows, b""]).replace(b" ", b"\n"))
    try:
        table = csv.read_csv(
            pa.BufferReader(column.getvalue()),
            csv.ReadOptions(column_names=["x"], block_size=_CHUNK // 8),
            csv.ParseOptions(quote_char=False, ignore_empty_lines=False),
            csv.ConvertOptions(column_types={"x": pa.float32()}, null_values=[]),
        )
        values = np.concatenate([np.from_dlpack(chunk) for chunk in table["x"].chunks], dtype=np.float32)
        if len(values) == len(rows) * (rows[0].count(b" ") + 1):  # a stray carriage return adds one
            return values
    except pa.ArrowInvalid:
        pass
    faults = ((n, x) for n, row in zip(lines, rows, strict=True) for x in row.split(b" "))
    line, value = next(((n, x) for n, x in faults if not _NUMBER.fullmatch(x)), (lines[0], rows[0]))
    found = _decoded([value[:40]])[0]
    raise AnalogonError(f"{path}, line {line}: expected a number, but found {found!r}. Correct the line.")
