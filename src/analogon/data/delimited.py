"""Text in columns: which separator a file uses, and its rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from analogon.data import limits
from analogon.data.columns import Columns
from analogon.data.comments import Comments
from analogon.data.notation import Notation, notation_of, section_name
from analogon.data.records import Row
from analogon.errors import AnalogonError

_SAMPLE = 200  # lines that decide the separator
_WHOLLY_QUOTED = re.compile(r'(?:^|\t) *"(?:[^"\t\n]|"")*" *(?:\t|$)', re.MULTILINE)


def delimited_rows(path: Path, text: str, wanted: Columns, comments: Comments) -> Iterator[Row]:
    """The rows of `text`. Its separator is the one that gives a header, or else rows of a wanted width."""
    if declared := re.match(r'"?sep=(.)"?\n', text):  # Excel's own way to name it
        return _rows(path, text[declared.end() - 1 :], declared[1], comments)
    lines = (line for line in io.StringIO(text) if line.strip() and not comments.is_line(line))
    head = [line.removesuffix("\n")[: 5 * limits.CHARACTERS] for line in islice(lines, _SAMPLE)]
    samples = {separator: _sample(head, separator) for separator in "\t,; "}
    for separator in "\t,;":
        if any(len(cells) > 1 and wanted.is_header(cells) for cells in samples[separator]):
            return _rows(path, text, separator, comments)
    if any(wanted.is_header([line.strip(' "')]) for line in head):  # a table of one column
        return _rows(path, text, "\t" if path.suffix.lower() == ".tsv" else ",", comments)
    if comments.possible and (plain := [line for line in head if not line.startswith("#")]):
        head, samples = plain, {separator: _sample(plain, separator) for separator in samples}
    separator = _separator(path, samples, wanted.widths)
    if wanted.of_set:
        widths = Counter(map(len, samples[separator]))
        is_even = any(2 * widths[width] > widths.total() for width in wanted.widths)
        is_even = is_even and (separator == "\t" or len(widths) == 1)
        if notation := notation_of([line for line in head if section_name(line) is None], separator, is_even):
            return _split_rows(text, notation, comments)
    return _rows(path, text, separator, comments)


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


def _rows(path: Path, text: str, separator: str, comments: Comments) -> Iterator[Row]:
    if separator == " ":
        return _split_rows(text, str.split, comments)
    if separator == "\t" and '"' in text and not _WHOLLY_QUOTED.search(text):
        # A TSV file need not use CSV quoting. Where no cell is in quotes, a quote that opens one is text.
        try:
            rows = list(_csv_rows(path, text, separator, trial := replace(comments, rows={})))
        except AnalogonError:
            lines = enumerate(io.StringIO(text), 1)
            return ((n, line.split("\t")) for n, line in lines if not comments.skips(line, n, separator))
        comments.count, comments.first, comments.rows = trial.count, trial.first, trial.rows
        return iter(rows)
    return _csv_rows(path, text, separator, comments)


def _split_rows(text: str, split: Notation, comments: Comments) -> Iterator[Row]:
    for number, line in enumerate(io.StringIO(text), 1):
        if not comments.skips(line):
            yield number, split(line) if section_name(line) is None else [line]


def _csv_rows(path: Path, text: str, separator: str, comments: Comments) -> Iterator[Row]:
    line = 1
    lines: Iterator[str] = io.StringIO(text)
    if comments.possible:  # only where a row starts, and not within a quoted cell
        numbered = enumerate(lines, 1)
        lines = ("" if n == line and comments.skips(each, n, separator) else each for n, each in numbered)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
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
