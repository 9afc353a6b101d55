"""Users' text files, as one string or as one text a line."""

import json
from pathlib import Path

from analogon.data import limits
from analogon.errors import AnalogonError


def check_size(path: Path) -> None:
    if path.is_file() and (size := path.stat().st_size) > limits.FILE_BYTES:
        raise AnalogonError(
            f"{path} has {size:,} bytes, and the limit is {limits.FILE_BYTES:,}. Give a smaller file."
        )


def read_bytes(path: Path) -> bytes:
    try:
        check_size(path)
        return path.read_bytes()
    except OSError as error:
        raise AnalogonError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def read_text(path: Path) -> str:
    """A Unicode file's text, without its byte-order mark and with every line ending as a line feed."""
    data = read_bytes(path)
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise AnalogonError(
            f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8 (in Excel, 'CSV UTF-8')."
        ) from error
    if "\0" in text:
        raise AnalogonError(f"{path} holds NUL bytes, so it is not text. Save it as UTF-8 text.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_lines(path: Path) -> list[str]:
    """The trimmed lines of a file of one text a line, but for the empty ones. Quotes and commas are text."""
    lines = [line.strip() for line in read_text(path).split("\n")]
    if len(longest := max(lines, key=len)) > limits.CHARACTERS:
        raise limits.too_long(f"{path}, line {lines.index(longest) + 1}", longest)
    if not longest:
        raise AnalogonError(f"{path} is empty. It needs one text a line.")
    return [line for line in lines if line]
