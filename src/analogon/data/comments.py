"""Comments in a set's file, told from texts such as `#hashtag` and `C#`."""

import csv
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from analogon.data.records import Table, filled
from analogon.errors import AnalogonError

MARKS = ("#", "//")

# A mark that a separator follows is a cell: "#,a,b".
_LINE = re.compile(r" *(?:(?:#+|//+)\s*$|#+ +[^\s,;]|//+ *[^\s,;/])")
_NUMBER_OF = re.compile(r" *# of [^\t,;]+[\t,;]", re.IGNORECASE)
_OPENING = re.compile(r"\s*(?:#+|//+)(?:\s|$)")
_MAYBE_OPENING = re.compile(r"#|//|(%+|--|;+)( |$)")
# "Room # 1" and "a // b" have no word after the mark.
_WITHIN_CELL = re.compile(r" (?:#+|//+) .{0,100}?[^\W\d_]{2}")


@dataclass
class Comments:
    """Tells comments from data, and counts them."""

    possible: bool = False
    count: int = 0
    first: str = ""
    rows: dict[int, int] = field(default_factory=dict)  # by line: the cells that it would have as a row

    def is_line(self, line: str) -> bool:
        return self.possible and _LINE.match(line) is not None and not _NUMBER_OF.match(line)

    def skips(self, line: str, number: int = 0, separator: str = "") -> bool:
        if not self.is_line(line):
            return False
        if separator:
            with suppress(csv.Error):  # then it is no row
                self.rows[number] = len(filled(next(csv.reader([line], delimiter=separator, strict=True))))
        return self._add(line)

    def refuse_rows(self, place: str, header: int, width: int) -> None:
        """Below the line of a header, what fills its columns is as likely a row as a comment."""
        for number, cells in self.rows.items():
            if number > header and cells == width:
                raise AnalogonError(
                    f"{place} {number}: this starts like a comment, but has a cell for each column. If it is a "
                    "row, put its first cell in quotes. If not, remove it."
                )

    def skips_misfit(self, cells: Sequence[Any]) -> bool:
        """Of a row that has the wrong number of cells, where no space need follow the mark."""
        return self.possible and str(cells[0]).lstrip().startswith(MARKS) and self._add(*cells)

    def start(self, cells: Sequence[Any]) -> int:
        """How many of a row's cells come before a comment that follows a pair or a quadruple."""
        opening = (i for i in (2, 4) if self.possible and i < len(cells) and _OPENING.match(str(cells[i])))
        # Where spaces do not separate cells, a comment is one cell, and "# of cats" may be a c.
        later = (i for i in opening if i == len(cells) - 1 or " " not in str(cells[i]).strip())
        return next(later, len(cells))

    def trimmed(self, cells: Sequence[Any], width: int) -> Sequence[Any]:
        """A row without the comment that follows its cells. No cell is cut."""
        if len(cells) > width and _OPENING.match(str(cells[width])):
            self._add(*cells[width:])
            return cells[:width]
        return cells

    def _add(self, *parts: Any) -> bool:
        self.count += 1
        self.first = self.first or " ".join(map(str, parts)).strip()
        return True


def doubt_comments(table: Table, vouched: bool) -> None:
    """Of texts that are read, but may be or end in comments."""
    firsts, seconds = table.columns["a"], table.columns["b"]
    # "#cat cats" is a hashtag or a row that was commented out. Many of them are the set's own subject.
    marked = [a for a, b in zip(firsts, seconds, strict=True) if _MAYBE_OPENING.match(a) and a[0] not in b]
    if 0 < 2 * len(marked) <= len(table):
        first = marked[0][:40]
        table.remarks["marks"] = f"{len(marked):,} row(s) such as {first!r} are read as data, not comments."
    terms = [table.columns[term] for term in "abcd" if term in table.columns]
    ending = (row for row, text in enumerate(terms[-1]) if " " in text and _WITHIN_CELL.search(text))
    if vouched or (row := next(ending, None)) is None:
        return
    text = terms[-1][row][:60]
    if all(" " not in _WITHIN_CELL.split(each)[0].strip() for texts in terms for each in texts):
        raise AnalogonError(
            f"{table.where(row)}: {text!r} may be a word and a comment. Put a comment on a line of its own. If "
            "it is all text, say so by naming the columns: --columns a=NAME,b=NAME, or a=1,b=2 where there is "
            "no header."
        )
    table.remarks["endings"] = f"texts such as {text!r} are read whole: a cell holds no comment."
