"""Users' text files, as one string or as one text a line."""

import json
import re
from pathlib import Path
from unicodedata import normalize

from analogon.data import limits
from analogon.errors import AnalogonError

_WEB_PAGE = re.compile(
    rb"\s*(<!doctype html|<\?xml |<html[^>]*>\s*<(head|body|title)|<error><code>)", re.IGNORECASE
)


def refuse_stand_in(path: Path, head: bytes) -> None:
    """Refuses what a clone or a download leaves in the place of a file that it did not fetch."""
    if head.startswith(b"version https://git-lfs."):
        raise AnalogonError(f"{path} is a Git LFS pointer, not the file. Fetch it with `git lfs pull`.")
    if head.startswith(b"/annex/objects/"):
        raise AnalogonError(f"{path} is a git-annex pointer, not the file. Fetch it with `git annex get`.")
    if _WEB_PAGE.match(head):
        raise AnalogonError(f"{path} is an HTML or XML page, as a failed download leaves. Download it again.")


def _check_size(path: Path) -> None:
    if path.is_file() and (size := path.stat().st_size) > limits.FILE_BYTES:
        raise AnalogonError(f"{path} has {size:,} bytes, and the limit is {limits.FILE_BYTES:,}. Divide it.")


def read_bytes(path: Path, count: int = -1) -> bytes:
    try:
        _check_size(path)
        with path.open("rb") as file:
            data = file.read(count)
    except OSError as error:
        raise AnalogonError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    refuse_stand_in(path, data[:1024])
    return data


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
    """The trimmed lines of a file, in NFC, but for the empty ones. Quotes and commas are text."""
    lines = [line.strip() for line in read_text(path).split("\n")]
    if len(longest := max(lines, key=len)) > limits.CHARACTERS:
        raise limits.too_long(f"{path}, line {lines.index(longest) + 1}", longest)
    if not longest:
        raise AnalogonError(f"{path} is empty. It needs one text a line.")
    return [normalize("NFC", line) for line in lines if line]
