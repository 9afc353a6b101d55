"""Comments in a set's file, told from texts such as `#hashtag` and `C#`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

MARKS = ("#", "//")

# A mark that a separator follows is a cell: "#,a,b".
_LINE = re.compile(r" *(?:(?:#+|//+)\s*$|#+ +[^\s,;]|//+ *[^\s,;/])")
_OPENING = re.compile(r"\s*(?:#+|//+)(?:\s|$)")
_AFTER_WORD = re.compile(r"\s*(\S+) +((?:#+|//+) +\S.*)", re.DOTALL)


@dataclass
class Comments:
    """Tells comments from data, and counts them."""

    possible: bool = False
    count: int = 0
    first: str = ""

    def is_line(self, line: str) -> bool:
        return self.possible and _LINE.match(line) is not None

    def skips(self, line: str) -> bool:
        return self.is_line(line) and self._add(line)

    def skips_misfit(self, cells: Sequence[Any]) -> bool:
        """Of a row that has the wrong number of cells, where no space need follow the mark."""
        return self.possible and str(cells[0]).lstrip().startswith(MARKS) and self._add(*cells)

    def start(self, cells: Sequence[Any]) -> int:
        """How many of a row's cells come before a comment that follows a pair or a quadruple."""
        later = (i for i in (2, 4) if self.possible and i < len(cells) and _OPENING.match(str(cells[i])))
        return next(later, len(cells))

    def trimmed(self, cells: Sequence[Any], width: int) -> Sequence[Any]:
        """A row without the comment at its end. Within a cell, one is known only after single words."""
        if len(cells) > width and _OPENING.match(str(cells[width])):
            self._add(*cells[width:])
            return cells[:width]
        match = _AFTER_WORD.fullmatch(str(cells[-1]))
        if match and all(len(str(cell).split()) == 1 for cell in cells[:-1]):
            self._add(match[2])
            return [*cells[:-1], match[1]]
        return cells

    def _add(self, *parts: Any) -> bool:
        self.count += 1
        self.first = self.first or " ".join(map(str, parts)).strip()
        return True
