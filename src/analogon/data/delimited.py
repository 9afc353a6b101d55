"""Text in columns: which separator a file uses, and its rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from analogon.errors import AnalogonError

type Row = tuple[int, Sequence[Any]]  # the number of its first line, and its cells

_SAMPLE = 200  # lines that decide the separator
_WHOLLY_QUOTED = re.compile(r'(?:^|\t) *"(?:[^"\t\n]|"")*" *(?:\t|$)', re.MULTILINE)
_SECTION = re.compile(r":(\s.*|\w\S*)")


def section_name(line: str) -> str | None:
    """The name in a line such as `: capital-world`, which opens a section of Google's format."""
    match = _SECTION.fullmatch(line.strip())
    return match[1].strip() if match else None


def delimited_rows(
    path: Path, text: str, is_header: Callable[[Sequence[Any]], bool], widths: Collection[int]
) -> Iterator[Row]:
    """The rows of `text`. Its separator is the one that gives a header, or else rows of one of `widths`."""
    if declared := re.match(r'"?sep=(.)"?\n', text):  # Excel's own way to name it
        return _rows(path, text[declared.end() - 1 :], declared[1])
    head = list(islice((line[0] for line in re.finditer(r"^.*\S.*$", text, re.MULTILINE)), _SAMPLE))
    samples = {separator: _sample(head, separator) for separator in "\t,; "}
    for separator in "\t,;":
        if any(len(cells) > 1 and is_header(cells) for cells in samples[separator]):
            return _rows(path, text, separator)
    if any(is_header([line.strip(' "')]) for line in head):  # a table of one column
        return _rows(path, text, "\t" if path.suffix.lower() == ".tsv" else ",")
    return _rows(path, text, _separator(path, samples, widths))


def _sample(lines: list[str], separator: str) -> list[list[str]]:
    rows = []
    for line in lines:
        if section_name(line) is None:
            with suppress(csv.Error):  # `_rows` reports it, with its line
                quoted = csv.reader([line], delimiter=separator, skipinitialspace=True)
                cells = line.split() if separator == " " else next(quoted)
                rows.append([cell for cell in cells if cell.strip()])
    return rows


def _separator(path: Path, samples: dict[str, list[list[str]]], widths: Collection[int]) -> str:
    def even_rows(separator: str) -> int:
        counts = Counter(map(len, samples[separator]))
        return max((counts[width] for width in widths), default=0)

    def splits_most(separator: str) -> bool:
        return 2 * sum(len(cells) > 1 for cells in samples[separator]) >= len(samples[separator])

    marks = sorted(filter(splits_most, ",;"), key=even_rows, reverse=True)
    if splits_most("\t"):
        marks = ["\t"]
    # Word lists mix tabs and spaces freely, but in a .tsv or .csv a space is part of a text.
    spaces_may_mix = path.suffix.lower() not in (".tsv", ".csv")
    if not marks or (spaces_may_mix and even_rows(" ") == len(samples[" "]) > even_rows(marks[0])):
        return " "
    if len(marks) == 2 and even_rows(",") == even_rows(";") > 0:
        raise AnalogonError(
            f"{path}, line 1: commas and semicolons both split this file into even columns, so either "
            "could be its separator. Add a header line."
        )
    return marks[0]


def _rows(path: Path, text: str, separator: str) -> Iterator[Row]:
    if separator == " ":
        lines = enumerate(io.StringIO(text), 1)
        return ((n, line.split() if section_name(line) is None else [line]) for n, line in lines)
    if separator == "\t" and '"' in text and not _WHOLLY_QUOTED.search(text):
        # A TSV file need not use CSV quoting. Where no cell is in quotes, a quote that opens one is text.
        with suppress(AnalogonError):
            return iter(list(_csv_rows(path, text, separator)))
        return ((n, line.split("\t")) for n, line in enumerate(io.StringIO(text), 1))
    return _csv_rows(path, text, separator)


def _csv_rows(path: Path, text: str, separator: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            if reader.line_num > line and separator == "\t" and any("\t" in cell for cell in cells):
                raise csv.Error("a quote runs on into the next row")
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise AnalogonError(
            f"{path}, line {line}: a cell is too long or its quotes do not pair up ({error}). Put the "
            "whole cell "
            'in quotes and double those inside it: """Go,"" she said."'
        ) from error
